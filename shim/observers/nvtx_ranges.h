/* Each outermost call's range, in the NVTX domain "cudatrace". */
#pragma once

#include "observers/label.h"

extern bool ranges_are_on;

/* Looks for a tool that listens. The tool itself is loaded by the first range. */
void ranges_start(void);

/* Before main: makes the shim NVTX's tool, for this process and its children. */
void nvtx_listen(void);
bool nvtx_is_listened_to(void);
/* The path of the other tool, or NULL. */
const char *nvtx_profiler(void);

/* A runtime call's range waits for the driver call inside it, if only that shows the details. */
void range_open(struct label *label, const struct call *call);
void range_close(struct label *label, const struct function *outermost);

void range_mark_error(const struct call *call, int status);

/* The program's own ranges, in NVTX's default domain, whatever the options say. */
void program_range_push(const char *name);
void program_range_pop(void);
