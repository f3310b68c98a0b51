/* Failures that count as probes unless what follows shows that nobody handled them. */
#pragma once

#include "record/call.h"
#include "record/errors.h"

/* Whether a failure that is_probe() did not settle may have been handled by its caller. */
bool may_be_handled(const struct function *function, int status, const struct stack *stack);
void probe_await_outcome(const struct failure *probe, const struct call *call);

/* For a report: how many of the probe's occurrences have turned out to be errors. */
int64_t probe_unhandled_count(const struct failure *probe, bool job_has_failed);
