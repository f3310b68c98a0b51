#pragma once

#include "base/arguments.h"

extern const struct command run_command, report_command, diff_command, html_command,
    devices_command;
