/* Which rows of different processes are the same, and how they add up. */
#include "merge/identity.h"
#include "merge/merge.h"

#define GPU_TIME "captured timed unmeasured gpu_ns"

/* Of the fields not named, flags hold if they do in any row, and integers become unknown if they
 * differ. The rest are the first row's, or the earliest's where rows have a time. The rows of a
 * list that is not named here are all kept. */
static const struct rule {
    const char *list, *identity, *summed;
} rules[] = {
    {"notes", "kind text", ""},
    {"faults", "code kernel certain suspects stack", "count"},
    {"errors", "call code cause via kernel stack", "count retries_succeeded"},
    {"probes", "call code cause via kernel stack", "count retries_succeeded"},
    {"leaks", "kind until owner via call stack", "bytes count"},
    {"kept", "kind until owner via call stack", "bytes count"},
    {"growth", "kind owner via stack", "bytes count per_minute"},
    {"findings", "rule call stack", "count host_ns"},
    {"suppressed", "type pattern", "count bytes"},
    {"kernels", "name", "launches " GPU_TIME},
    {"copies", "direction", "count bytes " GPU_TIME},
    {"memsets", "", "count bytes " GPU_TIME},
    {"graphs", "stack", "launches " GPU_TIME},
    {"calls", "name", "count host_ns"},
    {"last_launches", "kernel stream stack", "count"},
};

enum role { ROLE_OTHER, ROLE_IDENTITY, ROLE_SUM, ROLE_PROCESSES, ROLE_TIME, ROLE_RATE };

struct plan {
    const struct field *list;
    bool keeps_all;
    enum role *roles; /* one for each field of a row */
    const struct field *time, *rate;
};

static bool has_word(const char *words, const char *word) {
    size_t length = strlen(word);
    for (const char *at = words; (at = strstr(at, word)); at += length)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

static struct plan plan_for(const struct field *list, enum role *roles) {
    struct plan plan = {list, true, roles, field_named(list->shape, "time_ns"),
                        field_named(list->shape, "bytes_per_second")};
    for (const struct rule *rule = rules; rule < rules + LENGTH(rules); rule++) {
        if (!same_text(rule->list, list->name))
            continue;
        plan.keeps_all = false;
        LIST_EACH (field, fields_of(list->shape)) {
            const char *name = field->type == FIELD_FLATTENED ? "stack" : field->name;
            enum role *role = &roles[field - list->shape->fields];
            *role = ROLE_OTHER;
            if (has_word(rule->identity, name))
                *role = ROLE_IDENTITY;
            else if (has_word(rule->summed, name))
                *role = ROLE_SUM;
            else if (is_process_list(field))
                *role = ROLE_PROCESSES;
            else if (field == plan.time || field == plan.rate)
                *role = field == plan.time ? ROLE_TIME : ROLE_RATE;
        }
    }
    return plan;
}

static enum role role_of(const struct plan *plan, const struct field *field) {
    return plan->roles[field - plan->list->shape->fields];
}

static void add_to_key(struct merger *merger, const struct field *field, const void *row) {
    const void *value = value_of(row, field);
    if (field->type == FIELD_TEXT) {
        key_add_text(&merger->key, *(const char *const *)value);
    } else if (field->type == FIELD_INTEGER) {
        key_add_integer(&merger->key, *(const int64_t *)value);
    } else if (field->type == FIELD_FLAG) {
        key_add_integer(&merger->key, *(const bool *)value);
    } else if (field->type == FIELD_FLATTENED) {
        key_add_integer(&merger->key, (intptr_t)store_location(&merger->store, value));
    } else if (field->type == FIELD_OBJECTS) {
        const any_list *rows = value;
        for (size_t i = 0; i < rows->count; i++)
            add_to_key(merger, field_named(field->shape, ""), row_at(rows, field->shape, i));
    }
}

static int64_t integer_of(const void *row, const struct field *field) {
    return *(const int64_t *)value_of(row, field);
}

static int64_t sum_of(int64_t a, int64_t b) {
    int64_t sum;
    if (a == UNKNOWN || b == UNKNOWN)
        return a == UNKNOWN ? b : a;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

/* Each rate counts for as long as it was kept up. */
static int64_t joint_rate(const struct work_row *a, const struct work_row *b) {
    if (a->bytes_per_second <= 0 || a->gpu_ns <= 0)
        return b->bytes_per_second;
    if (b->bytes_per_second <= 0 || b->gpu_ns <= 0)
        return a->bytes_per_second;
    long double share = (long double)b->gpu_ns / ((long double)a->gpu_ns + b->gpu_ns);
    return a->bytes_per_second + (int64_t)(share * (b->bytes_per_second - a->bytes_per_second));
}

void merge_process_lists(struct merger *merger, integer_list *into, const integer_list *from) {
    LIST_EACH (index, *from)
        if (into->count == 0 || into->items[into->count - 1] != *index)
            *LIST_ADD(merger->store.arena, *into) = *index;
}

static void take_field(struct merger *merger, const struct field *field, void *into,
                       const void *from) {
    size_t size = sizeof(any_list);
    if (field->type == FIELD_TEXT || field->type == FIELD_OBJECT)
        size = sizeof(void *);
    else if (field->type == FIELD_FLATTENED)
        size = field->shape->size;
    memcpy(value_of(into, field), value_of(from, field), size);
    store_field(&merger->store, field, into);
}

static void combine_other(struct merger *merger, const struct field *field, void *into,
                          const void *from, bool is_earlier) {
    if (field->type == FIELD_FLAG) {
        *(bool *)value_of(into, field) |= *(const bool *)value_of(from, field);
    } else if (field->type == FIELD_INTEGER) {
        if (integer_of(into, field) != integer_of(from, field))
            *(int64_t *)value_of(into, field) = UNKNOWN;
    } else if (is_earlier) {
        take_field(merger, field, into, from);
    }
}

static bool comes_before(int64_t a_ns, int64_t b_ns) {
    return a_ns != UNKNOWN && (b_ns == UNKNOWN || a_ns < b_ns);
}

static void combine(struct merger *merger, const struct plan *plan, void *into, const void *from) {
    bool is_earlier =
        plan->time && comes_before(integer_of(from, plan->time), integer_of(into, plan->time));
    int64_t rate = plan->rate ? joint_rate(into, from) : UNKNOWN;
    LIST_EACH (field, fields_of(plan->list->shape)) {
        int64_t *integer = value_of(into, field);
        switch (role_of(plan, field)) {
        case ROLE_IDENTITY:
            break;
        case ROLE_SUM:
            *integer = sum_of(*integer, integer_of(from, field));
            break;
        case ROLE_PROCESSES:
            merge_process_lists(merger, value_of(into, field), value_of(from, field));
            break;
        case ROLE_TIME:
            *integer = integer_of(is_earlier ? from : into, field);
            break;
        case ROLE_RATE:
            *integer = rate;
            break;
        case ROLE_OTHER:
            combine_other(merger, field, into, from, is_earlier);
        }
    }
}

static void merge_row(struct merger *merger, const struct plan *plan, const void *row) {
    struct arena *arena = merger->store.arena;
    const struct shape *shape = plan->list->shape;
    any_list *rows = value_of(&merger->report, plan->list);
    if (!plan->keeps_all) {
        merger->key.length = 0;
        key_add_text(&merger->key, plan->list->name);
        LIST_EACH (field, fields_of(shape))
            if (role_of(plan, field) == ROLE_IDENTITY)
                add_to_key(merger, field, row);
        uintptr_t *position = map_at_key(arena, &merger->rows, &merger->key);
        if (*position) {
            combine(merger, plan, row_at(rows, shape, *position - 1), row);
            return;
        }
        *position = rows->count + 1;
    }
    store_row(&merger->store, shape, memcpy(list_grow(arena, rows, shape->size), row, shape->size));
}

static void merge_list(struct merger *merger, const struct field *list, const any_list *rows) {
    enum role roles[list->shape->field_count];
    struct plan plan = plan_for(list, roles);
    for (size_t i = 0; i < rows->count; i++)
        merge_row(merger, &plan, row_at(rows, list->shape, i));
}

static void merge_texts(struct merger *merger, const struct field *list, const text_list *texts) {
    LIST_EACH (text, *texts) {
        merger->key.length = 0;
        key_add_text(&merger->key, list->name);
        key_add_text(&merger->key, *text);
        if ((*map_at_key(merger->store.arena, &merger->rows, &merger->key))++ == 0)
            *LIST_ADD(merger->store.arena, *(text_list *)value_of(&merger->report, list)) =
                store_text(&merger->store, *text);
    }
}

void merge_rows(struct merger *merger, const struct report *report) {
    LIST_EACH (list, fields_of(&report_shape)) {
        if (list->type == FIELD_TEXTS)
            merge_texts(merger, list, value_of(report, list));
        else if (list->type == FIELD_OBJECTS && !has_word("processes devices", list->name))
            merge_list(merger, list, value_of(report, list));
    }
}

void merge_note(struct merger *merger, struct note_row note) {
    merge_list(merger, field_named(&report_shape, "notes"), &(any_list){&note, 1, 1});
}
