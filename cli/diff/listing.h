#pragma once

#include "diff/changes.h"
#include "report/text/writer.h"

/* The verdict, then what came, what went, and the figures. */
void write_changes(struct text *out, const struct changes *changes, text_list regressions,
                   struct text_style style);
