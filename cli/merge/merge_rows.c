/* Makes one row of the equal rows of different processes, as the schema says. */
#include "merge/identity.h"
#include "merge/merge.h"
#include "report/summary.h"

#include <sys/param.h>

static const struct field *field_merged_by(const struct shape *shape, enum merge_kind merging) {
    LIST_EACH (field, shape->fields)
        if (field->merging == merging)
            return field;
    return NULL;
}

static void add_to_key(struct merger *merger, const struct field *field, const void *row) {
    const void *value = value_of(row, field);
    if (field->type == FIELD_TEXT) {
        key_add_text(&merger->key, *(const char *const *)value);
    } else if (field->type == FIELD_ENUM || field->type == FIELD_INTEGER ||
               field->type == FIELD_FLAG) {
        text_add_bytes(&merger->key, value, field->size);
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

/* The mean of the two rates, weighted by GPU time. */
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

static void combine_plainly(struct merger *merger, const struct field *field, void *into,
                            const void *from, bool is_earlier) {
    if (field->type == FIELD_FLAG) {
        *(bool *)value_of(into, field) |= *(const bool *)value_of(from, field);
    } else if (field->type == FIELD_INTEGER) {
        if (integer_of(into, field) != integer_of(from, field))
            *(int64_t *)value_of(into, field) = UNKNOWN;
    } else if (is_earlier) {
        memcpy(value_of(into, field), value_of(from, field), field->size);
        store_field(&merger->store, field, into);
    }
}

static bool comes_before(int64_t a_ns, int64_t b_ns) {
    return a_ns != UNKNOWN && (b_ns == UNKNOWN || a_ns < b_ns);
}

static void combine(struct merger *merger, const struct shape *shape, void *into,
                    const void *from) {
    const struct field *time = field_merged_by(shape, MERGE_EARLIEST);
    bool is_earlier = time && comes_before(integer_of(from, time), integer_of(into, time));
    /* The rate is worked out first, since the loop changes the times that weight it. */
    int64_t rate = field_merged_by(shape, MERGE_RATE) ? joint_rate(into, from) : UNKNOWN;
    LIST_EACH (field, shape->fields) {
        int64_t *integer = value_of(into, field);
        if (field->merging == MERGE_SUM && integer_of(from, field) != UNKNOWN)
            add_bounded(integer, integer_of(from, field));
        else if (field->merging == MERGE_LARGEST)
            *integer = MAX(*integer, integer_of(from, field));
        else if (field->merging == MERGE_EARLIEST)
            *integer = integer_of(is_earlier ? from : into, field);
        else if (field->merging == MERGE_RATE)
            *integer = rate;
        else if (field->merging == MERGE_PROCESSES)
            merge_process_lists(merger, value_of(into, field), value_of(from, field));
        else if (field->merging == MERGE_PLAINLY)
            combine_plainly(merger, field, into, from, is_earlier);
    }
}

static void merge_row(struct merger *merger, const struct field *list, const void *row) {
    const struct shape *shape = list->shape;
    any_list *rows = value_of(&merger->report, list);
    struct text *key = &merger->key;
    size_t known = rows->count;
    bool keeps_all = !field_merged_by(shape, MERGE_KEY) && !field_merged_by(shape, MERGE_SUM);
    key->length = 0;
    key_add_integer(key, keeps_all ? (int64_t)known : 0);
    LIST_EACH (field, shape->fields)
        if (field->merging == MERGE_KEY)
            add_to_key(merger, field, row);
    void *merged = list_at(merger->store.arena, rows, shape->size, key->data, key->length);
    if (rows->count == known)
        combine(merger, shape, merged, row);
    else
        store_row(&merger->store, shape, memcpy(merged, row, shape->size));
}

static void merge_texts(struct merger *merger, text_list *into, const text_list *from) {
    LIST_EACH (text, *from) {
        const char *stored = store_text(&merger->store, *text);
        *LIST_AT(merger->store.arena, *into, &stored, sizeof stored) = stored;
    }
}

void merge_rows(struct merger *merger, const struct report *report) {
    LIST_EACH (list, report_shape.fields) {
        const any_list *rows = value_of(report, list);
        if (list->type == FIELD_TEXTS)
            merge_texts(merger, value_of(&merger->report, list), value_of(report, list));
        else if (list->type == FIELD_OBJECTS && list->merging != MERGE_APART)
            for (size_t i = 0; i < rows->count; i++)
                merge_row(merger, list, row_at(rows, list->shape, i));
    }
}

void merge_note(struct merger *merger, struct note_row note) {
    merge_row(merger, field_named(&report_shape, "notes"), &note);
}
