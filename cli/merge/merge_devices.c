/* Each process numbers its devices in its own way; the UUID says which are the same. */
#include "merge/identity.h"
#include "merge/merge.h"
#include "report/summary.h"

/* Only the fullest devices keep their stacks, or a merged report would be as large as its parts. */
enum { MOST_WITH_STACKS = 64 };

struct numbering {
    struct arena *arena;
    struct arena_map numbers; /* one more than each device's new number */
};

static uintptr_t *new_number(struct numbering *numbering, int64_t old) {
    return arena_map_at(numbering->arena, &numbering->numbers, &old, sizeof old);
}

static void renumber(void *value, void *context) {
    int64_t *device = value;
    uintptr_t number = *device == UNKNOWN ? 0 : *new_number(context, *device);
    *device = number ? (int64_t)number - 1 : UNKNOWN;
}

static size_t position_of(struct merger *merger, const struct device_row *device) {
    struct text *key = &merger->key;
    key->length = 0;
    key_add_text(key, device->uuid);
    if (!device->uuid && device->index != UNKNOWN) {
        key_add_integer(key, device->index);
        if (device->processes.count)
            key_add_text(key, merger->report.processes.items[device->processes.items[0]].host);
    }
    const struct device_row *merged =
        LIST_AT(merger->store.arena, merger->report.devices, key->data, key->length);
    return (size_t)(merged - merger->report.devices.items);
}

/* The merged peak is the highest one, not the sum, since the processes' peaks need not coincide. */
static void merge_device(struct merger *merger, const struct device_row *device, int64_t spacing) {
    size_t position = position_of(merger, device);
    struct device_row *merged = &merger->report.devices.items[position];
    if (position == merger->history_spacings.count)
        LIST_ADD(merger->store.arena, merger->history_spacings);
    int64_t *its_spacing = &merger->history_spacings.items[position];
    integer_list processes = merged->processes;
    if (*its_spacing == 0 || device->peak_bytes > merged->peak_bytes) {
        *merged = *device;
        merged->processes = (integer_list){0};
        store_row(&merger->store, field_named(&report_shape, "devices")->shape, merged);
        *its_spacing = spacing > 0 ? spacing : UNKNOWN;
    }
    merge_process_lists(merger, &processes, &device->processes);
    merged->processes = processes;
}

void merge_devices(struct merger *merger, struct report *report) {
    struct numbering numbering = {.arena = merger->store.arena};
    LIST_EACH (device, report->devices)
        *new_number(&numbering, device->index) = position_of(merger, device) + 1;
    visit_fields(report, "device", renumber, &numbering);
    LIST_EACH (device, report->devices)
        merge_device(merger, device, report->history_spacing_ns);
}

static void thin_out(integer_list *history, int64_t spacing, int64_t wider) {
    size_t kept = 0;
    if (spacing > 0 && wider % spacing == 0)
        for (size_t i = 0; i < history->count; i += (size_t)(wider / spacing))
            history->items[kept++] = history->items[i];
    history->count = kept;
}

/* Thins each history to the widest spacing. Spacings are powers of two, so no value is invented. */
static void align_histories(struct merger *merger) {
    struct report *report = &merger->report;
    report->history_spacing_ns = UNKNOWN;
    LIST_EACH (spacing, merger->history_spacings)
        if (*spacing > report->history_spacing_ns)
            report->history_spacing_ns = *spacing;
    LIST_EACH (device, report->devices) {
        int64_t spacing = merger->history_spacings.items[device - report->devices.items];
        LIST_EACH (holder, device->holders)
            thin_out(&holder->history, spacing, report->history_spacing_ns);
        thin_out(&device->busy_history, spacing, report->history_spacing_ns);
    }
}

struct placed_device {
    struct device_row row;
    int64_t was;
};

static int by_index(const void *left, const void *right) {
    const struct device_row *a = left, *b = right;
    int order = larger_first(a->index != UNKNOWN, b->index != UNKNOWN);
    return order ? order : larger_first(b->index, a->index);
}

static int64_t first_process(const struct device_row *device) {
    return device->processes.count ? device->processes.items[0] : INT64_MAX;
}

static int by_process(const void *left, const void *right) {
    const struct device_row *a = left, *b = right;
    int order = larger_first(a->index != UNKNOWN, b->index != UNKNOWN);
    order = order ? order : larger_first(first_process(b), first_process(a));
    return order ? order : by_index(a, b);
}

static void drop_stacks(struct device_row *device) {
    LIST_EACH (row, device->at_peak)
        add_bounded(&device->at_peak_omitted_bytes, row->bytes);
    device->at_peak.count = 0;
    device->first_context = NULL;
}

static void add_hint(struct merger *merger, const char *text) {
    merge_note(merger, (struct note_row){.kind = NOTE_HINT, .text = text});
}

void finish_devices(struct merger *merger) {
    struct arena *arena = merger->store.arena;
    struct report *report = &merger->report;
    struct numbering numbering = {.arena = arena};
    LIST(struct placed_device) placed = {0};
    bool shared = false, numbers_clash = false;
    align_histories(merger);
    LIST_EACH (device, report->devices) {
        *LIST_ADD(arena, placed) = (struct placed_device){*device, device - report->devices.items};
        shared |= device->processes.count > 1 && device->index != UNKNOWN;
    }
    LIST_SORT_BY(arena, placed, row.peak_bytes, descending);
    for (size_t i = MOST_WITH_STACKS; i < placed.count; i++)
        drop_stacks(&placed.items[i].row);
    LIST_SORT(arena, placed, by_index);
    for (size_t i = 1; i < placed.count; i++)
        numbers_clash |= placed.items[i].row.index == placed.items[i - 1].row.index;
    if (numbers_clash)
        LIST_SORT(arena, placed, by_process);
    for (size_t i = 0; i < placed.count; i++) {
        struct device_row *device = &report->devices.items[i];
        *device = placed.items[i].row;
        if (device->index == UNKNOWN)
            continue;
        device->index = numbers_clash ? (int64_t)i : device->index;
        *new_number(&numbering, placed.items[i].was) = (uintptr_t)device->index + 1;
    }
    visit_fields(report, "device", renumber, &numbering);
    /* The fullest devices come first, since the text shows only a few. */
    LIST_SORT_BY(arena, report->devices, peak_bytes, descending);
    if (shared)
        add_hint(merger,
                 "A device that processes shared shows the memory and the work of the one with the "
                 "highest peak, not their sum.");
    if (numbers_clash)
        add_hint(merger, "The processes gave different devices the same number, so this report "
                         "tells them apart by UUID and numbers them anew. An error's explanation "
                         "keeps its process's own number.");
}
