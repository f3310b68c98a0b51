#pragma once

#include "collect/collect.h"
#include "record/errors.h"

/* Copies both under the ledger's lock, since another thread may be describing the failure. What
 * the failure lacks is left empty. */
struct diagnosis copy_diagnosis(struct collector *collector, const struct failure *failure,
                                struct shortage *shortage);
