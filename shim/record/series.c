#include "record/series.h"

#include "base/heap.h"

#include <sys/param.h>

static unsigned doublings_at(int64_t time_ns) {
    uint64_t spans = (uint64_t)time_ns >> FIRST_SPACING_BITS;
    return spans < SERIES_LENGTH ? 0 : 64 - (unsigned)__builtin_clzll(spans / SERIES_LENGTH);
}

int64_t series_spacing_ns(int64_t time_ns) {
    return (int64_t)1 << (FIRST_SPACING_BITS + doublings_at(time_ns));
}

static void thin_out(struct series *series) {
    int64_t *values = series->values;
    if (series->has_lows && series->filled % 2 == 0 && series->filled > 0)
        series_note_level(series, values ? values[series->filled - 1] : 0);
    series->filled = (uint8_t)((series->filled + 1) / 2);
    for (size_t i = 1; values && i < series->filled; i++)
        values[i] = series->has_lows ? MIN(values[2 * i - 1], values[2 * i]) : values[2 * i];
}

APART void series_advance(struct series *series, int64_t time_ns, int64_t value) {
    time_ns = time_ns > 0 ? time_ns : 0;
    for (uint8_t wanted = doublings_at(time_ns); series->doublings < wanted; series->doublings++)
        thin_out(series);
    uint8_t passed = (uint8_t)((time_ns >> (FIRST_SPACING_BITS + series->doublings)) + 1);
    if (series->filled < passed && value != 0 && !series->values)
        series->values = heap_alloc(SERIES_LENGTH * sizeof *series->values);
    for (; series->filled < passed; series->filled++) {
        if (series->values)
            series->values[series->filled] = series->has_lows ? series->low : value;
        series->low = value;
    }
    series->due_ns = (int64_t)series->filled << (FIRST_SPACING_BITS + series->doublings);
}

void series_advance_lows(struct series *series, int64_t time_ns, int64_t value) {
    series->has_lows = true;
    series_advance(series, time_ns, value);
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
