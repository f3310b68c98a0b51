#pragma once

/* Starts the thread behind `interval` and `signal`, if either is set. It makes no CUDA call, so
 * it works while the program hangs in one. */
void snapshots_start(void);
