/* An event of libraries' handles, beside those of events.h. */
#pragma once

#include "call/path.h"

/* Forwards a call that allocates more for a handle that exists. */
int event_extend_handle(struct call *call, uintptr_t value);
