/* Tells `cudatrace run` which reports to expect. Nothing happens in a process that it did not
 * start. */
#pragma once

/* At start-up: a rank that never uses CUDA is not a missing one. */
void mark_rank(void);

/* This process owes a report, until one is saved. */
void mark_started(void);
void unmark_started(void);
