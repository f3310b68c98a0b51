/* Writes pushes and pops down as brackets, and passes them on. Comes before the header under test.
 */
#pragma once

#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <string.h>

static char ranges[100];

static inline void note_range(const char *bracket, const char *name) {
    size_t used = strlen(ranges);
    snprintf(ranges + used, sizeof ranges - used, "%s%s", bracket, name);
}

#define nvtxRangePushA(name) (note_range("(", name), nvtxRangePushA(name))
#define nvtxRangePop() (note_range(")", ""), nvtxRangePop())
