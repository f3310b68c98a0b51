#pragma once

#include "record/call.h"

/* Whether an outermost call's failure is one that its caller provokes on purpose. The shim
 * cannot see a hidden runtime, a library or a framework handle a failure, so it goes by a list.
 * A failure of the program's own direct call is never a probe. */
bool is_probe(const struct call *call, int status);
