/* What a pool or a framework says outside any CUDA call. pool_events.c says who hears it.
 * Each keeps errno. */
#pragma once

#include "record/events.h"
#include "stack/call_site.h"

void event_tensor_made(const struct tensor *tensor, const struct arch_return_point *caller);
void event_tensor_freed(const struct tensor *tensor); /* its size does not matter */
void event_pool_ran_out(const struct tensor *wanted, const struct arch_return_point *caller);

/* False while these events would be dropped. */
bool pools_are_heard(void);
void event_node_made(struct node_name name, const struct arch_return_point *caller);
/* Bracket the run of a node; call the second only if the first returned true. */
bool event_node_starts(struct node_run *run, const struct node_name *name);
void event_node_ended(struct node_run *run);
/* In place of the second: an exception or a cancellation is leaving the innermost node. */
void event_node_unwound(void);
