/* Stacks as flame-graph tools read them: "outer;inner BYTES", one a line. */
#pragma once

#include "base/text.h"
#include "report/report.h"

/* Who held each device's memory at its peak. */
void write_folded_peak(struct text *out, const struct report *report);

/* The memory that the program leaked; in a snapshot, what it holds now. */
void write_folded_leaks(struct text *out, const struct report *report);
