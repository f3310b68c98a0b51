/* Tells a quantity that keeps rising from one that warms up, or goes up and down. */
#pragma once

#include "base/common.h"

/* `values` are levels at evenly spaced instants that cover the run. Returns the rise for each
 * minute, or 0 if this is no growth. docs/reading-a-report.md states the rule. */
int64_t growth_per_minute(const int64_t *values, size_t count, int64_t spacing_ns);
