#pragma once

#include "base/common.h"

struct source_name {
    char text[96];
};

/* A function as source code spells it: cuMemcpyHtoD for cuMemcpyHtoD_v2_ptds. */
struct source_name source_name(const char *symbol);
