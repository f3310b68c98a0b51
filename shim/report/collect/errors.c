#include "record/errors.h"
#include "base/intern.h"
#include "report/collect/collect.h"

static void add_failures(struct collector *collector, const struct failure *first,
                         error_list *rows) {
    struct arena_map positions = {0};
    INTERN_EACH (const struct failure, failure, first) {
        const struct location *at = locate(collector, failure->key.stack);
        uintptr_t key[] = {(uintptr_t)at, (uintptr_t)failure->key.call,
                           (uintptr_t)failure->key.code};
        uintptr_t *position = arena_map_at(collector->arena, &positions, key, sizeof key);
        if (*position == 0) {
            *LIST_ADD(collector->arena, *rows) = (struct error_row){
                .call = call_name(collector, failure->key.call),
                .code = failure->key.code,
                .name = failure->name,
                .message = failure->message,
                .time_ns = failure->time_ns,
                .via = via_of(collector, attribute(failure->key.stack, NULL), at, NULL),
                .at = *at,
            };
            *position = rows->count;
        }
        rows->items[*position - 1].count += LOAD(failure->count);
    }
}

void collect_errors(struct collector *collector) {
    add_failures(collector, errors_first(), &collector->report->errors);
    add_failures(collector, probes_first(), &collector->report->probes);
}
