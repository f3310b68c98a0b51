/* Works out why a call failed, from what it was given and what the ledger knows. */
#pragma once

#include "failures/outcome.h"
#include "record/errors.h"

/* For a call that has failed. The innermost call's operands stand, but for those of a free: the
 * right function must be named in the outermost caller's own terms. */
void diagnosis_keep_operands(struct failure_state *own, const struct call *call, int status,
                             const struct operands *operands);

/* After it has succeeded. */
void diagnosis_note_action(const struct call *call, struct one_time_action action);

/* `status` is the driver's or the runtime's, even when a library call failed because of it. */
void diagnose(const struct failure_state *own, struct failure *failure, int status);

/* Caching allocators let a request fail, give back their cache or ask for less, and go on. */
void retries_note_refusal(struct failure_state *own, struct failure *failure);
/* After an allocation succeeded while the thread has refusals. */
void retries_note_success(struct failure_state *own, const struct call *call, size_t bytes);

/* A pool's own failure speaks for those of the calls that it made for that request. */
void shortage_record_of_pool(struct failure_state *own, const struct tensor *wanted,
                             const struct stack *stack, int64_t time_ns);

/* The rest is shared by the files of this folder. */

/* Whether an outermost call's failure is a probe by its status and its caller alone. */
bool is_probe(const struct call *call, int status);

PRINTF_LIKE(2) void explain(struct diagnosis *diagnosis, const char *format, ...);

void diagnose_free(struct failure *failure, const char *call, uintptr_t address);
void diagnose_transfer(struct failure *failure, const struct transfer *transfer);
/* Each returns whether the cause was of its sort. `image` is NULL if the call was given none. */
bool diagnose_fork(struct failure *failure, int status);
bool diagnose_context(struct failure *failure, int status, struct handles handles);
bool diagnose_architecture(struct failure *failure, int status, const void *image);
bool diagnose_repeat(struct failure *failure, int status, struct one_time_action action);
bool diagnose_overlap(struct failure *failure, int status, struct byte_range range);
void diagnosis_note_image(const void *image, int status);
/* `request` is NULL for a call that asked for no block. */
void diagnose_shortage(struct failure *failure, const struct request *request);
/* For a call that ran out of memory, in case it was a pool's request for one tensor. */
void shortage_note_request(struct failure *failure, const struct operands *operands);
