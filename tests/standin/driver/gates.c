#include "gates.h"

#include "../private_table.h"

enum { NAP = 500000 };

struct gate {
    struct gate *before[2];
    struct gate_times times;
    int64_t opened_at;
};

struct gate *gate_after(struct gate *before, const struct gate_times *times) {
    struct gate *gate = must_allocate(sizeof *gate);
    *gate = (struct gate){{before, NULL}, .times = times ? *times : (struct gate_times){0}};
    return gate;
}

struct gate *gate_of_both(struct gate *a, struct gate *b) {
    if (gate_opening(a) < FOREVER || gate_opening(b) < FOREVER)
        return gate_opening(a) > gate_opening(b) ? a : b;
    struct gate *gate = gate_after(a, NULL);
    gate->before[1] = b;
    return gate;
}

static int64_t own_opening(const struct gate_times *times) {
    if (!times->done_at)
        return 1;
    if (*times->done_at)
        return *times->done_at;
    return times->given_up_at && *times->given_up_at ? *times->given_up_at : FOREVER;
}

int64_t gate_opening(struct gate *gate) {
    if (!gate || gate->opened_at)
        return gate ? gate->opened_at : 0;
    int64_t opening = own_opening(&gate->times);
    for (int i = 1; i >= 0 && opening < FOREVER; i--)
        opening = later(opening, gate_opening(gate->before[i]));
    gate->opened_at = opening < FOREVER ? opening : 0;
    return opening;
}

void gate_wait(struct gate *gate) {
    while (gate_opening(gate) == FOREVER) {
        driver_unlock();
        sleep_ns(NAP);
        driver_lock();
    }
}
