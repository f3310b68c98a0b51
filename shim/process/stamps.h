/* Tells `cudatrace run` which reports to expect. Nothing happens in a process that it did not
 * start. */
#pragma once

/* At start-up: records this rank, so that it is not called missing if it never uses CUDA. */
void stamp_rank(void);

/* Records that this process has used CUDA. The stamp is removed once a report is saved. */
void stamp_started(void);
void stamp_remove_started(void);
