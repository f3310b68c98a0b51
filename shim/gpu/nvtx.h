/* Ranges and marks in the NVTX domain "cudatrace". */
#pragma once

#include "base/common.h"

/* False when no tool listens: callers then skip everything, labels included. */
extern bool nvtx_listening;

/* Looks for a tool. The tool itself is loaded by the first range. */
void nvtx_start(void);

void nvtx_push(const char *text, uint32_t colour, uint32_t category);
void nvtx_pop(void);
void nvtx_mark_error(const char *text);
