#pragma once

#include "base/text.h"

/* Replaces the file whole, or leaves it as it was. Says why when it fails. */
bool save_text(const char *path, const struct text *text);

/* To the file, or to standard output for NULL and "-". Ends the command when it fails. */
void deliver_text(const char *path, const struct text *text);
