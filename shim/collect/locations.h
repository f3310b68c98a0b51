#pragma once

#include "collect/collect.h"

/* Equal for locations at the same line, however it was reached. line_key_of() also needs the
 * user's calling lines to be the same. */
uint64_t site_key_of(const struct location *at);
