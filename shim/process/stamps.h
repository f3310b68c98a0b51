/* Tells `cudatrace run` which reports to expect. Nothing happens in a process that it did not
 * start. */
#pragma once

/* At start-up: a rank that never uses CUDA is not a missing one. */
void stamp_rank(void);

/* This process owes a report, until one is saved. */
void stamp_started(void);
void stamp_remove_started(void);
