/* Works out why a call failed, from what it was given and what the ledger knows. */
#pragma once

#include "record/call.h"
#include "record/errors.h"

/* For a decoder whose call has failed. The innermost call's operands stand. */
void diagnosis_keep_operands(struct call *call, int status, struct operands operands);

/* `status` is the driver's or the runtime's, even when a library call failed because of it. */
void diagnose(const struct call *outermost, struct failure *failure, int status);

/* The rest is shared by the files of this folder. */

PRINTF_LIKE(2) void explain(struct diagnosis *diagnosis, const char *format, ...);

void diagnose_free(struct failure *failure, const char *call, uintptr_t address);
void diagnose_transfer(struct failure *failure, const struct transfer *transfer);
/* `request` is NULL for a call that asked for no block. */
void diagnose_shortage(struct failure *failure, const struct request *request);
