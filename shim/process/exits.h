/* What the shim does when the process forks or exits in the ordinary ways. */
#pragma once

/* At start-up. */
void exits_watch(void);

/* After a context was opened: arranges to read the GPU's figures at exit, before CUDA's own
 * exit handlers tear it down. */
void exits_watch_cuda(void);
