#include "record/series.h"

#include "base/heap.h"

static unsigned doublings_at(int64_t time_ns) {
    uint64_t spans = (uint64_t)time_ns >> FIRST_SPACING_BITS;
    return spans < SERIES_LENGTH ? 0 : 64 - (unsigned)__builtin_clzll(spans / SERIES_LENGTH);
}

int64_t series_spacing_ns(int64_t time_ns) {
    return (int64_t)1 << (FIRST_SPACING_BITS + doublings_at(time_ns));
}

APART void series_advance(struct series *series, int64_t time_ns, int64_t value) {
    time_ns = time_ns > 0 ? time_ns : 0;
    for (uint8_t wanted = doublings_at(time_ns); series->doublings < wanted; series->doublings++) {
        series->filled = (uint8_t)((series->filled + 1) / 2);
        for (size_t i = 0; series->values && i < series->filled; i++)
            series->values[i] = series->values[2 * i];
    }
    uint8_t passed = (uint8_t)((time_ns >> (FIRST_SPACING_BITS + series->doublings)) + 1);
    if (series->filled < passed && value != 0 && !series->values)
        series->values = heap_alloc(SERIES_LENGTH * sizeof *series->values);
    for (; series->filled < passed; series->filled++)
        if (series->values)
            series->values[series->filled] = value;
    series->due_ns = (int64_t)series->filled << (FIRST_SPACING_BITS + series->doublings);
}

size_t series_read(const struct series *series, int64_t time_ns, int64_t value,
                   int64_t values[SERIES_LENGTH]) {
    struct series copy = *series;
    if (copy.values)
        memcpy(values, copy.values, SERIES_LENGTH * sizeof *values);
    else
        memset(values, 0, SERIES_LENGTH * sizeof *values);
    copy.values = values;
    series_advance(&copy, time_ns, value);
    return copy.filled;
}
