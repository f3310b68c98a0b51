#pragma once

#include "commands/arguments.h"

extern const struct command run_command, report_command, diff_command, html_command,
    devices_command;
