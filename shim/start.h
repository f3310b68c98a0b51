/* The order in which the shim starts: a little when it is loaded, the rest at CUDA's first use. */
#pragma once

#include "table/table.h"

/* For each call while CUDA has not been used yet: starts recording if this one is a use. */
void start_if_first_use(const struct function *function);
