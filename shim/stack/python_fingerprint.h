/* Recognises a thread's Python frames without reading a name or a line. */
#pragma once

#include "base/common.h"

struct python_layout;

/* Never 0. */
uint64_t python_fingerprint_from(const struct python_layout *layout, const char *top_frame);
