#pragma once

#include "base/text.h"
#include "report/report.h"

/* Why an incomplete report fails the gate, and what to do. Adds nothing for another verdict. */
void explain_gate(struct text *out, const struct report *report);
/* Its list alone: each blind spot, with the line that accepts it. */
void explain_blind_spots(struct text *out, const struct report *report);
