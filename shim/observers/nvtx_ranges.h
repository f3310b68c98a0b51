/* Each outermost call's NVTX range. */
#pragma once

#include "gpu/nvtx.h"
#include "observers/label.h"

/* A runtime call whose details only the driver call inside it shows opens its range there. */
void range_open(struct label *label, const struct call *call);
void range_close(struct label *label, const struct call *call);

void range_mark_error(const struct call *call, int status);
