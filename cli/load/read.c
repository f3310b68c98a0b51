#include "load/read.h"

#include "load/stamps.h"
#include "report/schema.h"
#include "report/summary.h"

struct reader {
    struct arena *arena;
    size_t process_count;
    const char *problem, *place; /* each reader prefixes `place` as it returns */
};

static bool expected(struct reader *reader, const char *what) {
    reader->problem = what;
    reader->place = "";
    return false;
}

static bool read_text(struct reader *reader, const json_t *json, const char **text) {
    *text = arena_text(reader->arena, json_string_value(json));
    return *text || !json || expected(reader, "a string");
}

/* Tools that reformat JSON may write 4096 as 4096.0 or 4.096e3. */
static bool read_integer(struct reader *reader, const json_t *json, int64_t *integer) {
    double real = json_real_value(json);
    if (!json)
        *integer = UNKNOWN;
    else if (json_is_integer(json))
        *integer = json_integer_value(json);
    else if (json_is_real(json) && real > -0x1p63 && real < 0x1p63 && real == (double)(int64_t)real)
        *integer = (int64_t)real;
    else
        return expected(reader, "a whole number");
    return true;
}

static const json_t *unless_null(const json_t *json) {
    return json_is_null(json) ? NULL : json;
}

static bool read_object(struct reader *reader, const json_t *json, const struct shape *shape,
                        void *object);

static bool read_item(struct reader *reader, const json_t *json, const struct field *field,
                      any_list *list, size_t index) {
    if (field->shape)
        return read_object(reader, json, field->shape, row_at(list, field->shape, index));
    if (field->type == FIELD_TEXTS)
        return read_text(reader, json, (const char **)list->items + index);
    int64_t *integer = (int64_t *)list->items + index;
    if (!read_integer(reader, json, integer))
        return false;
    return field->merging != MERGE_PROCESSES || (uint64_t)*integer < reader->process_count ||
           expected(reader, "an index into the report's processes");
}

static bool read_list(struct reader *reader, const json_t *json, const struct field *field,
                      any_list *list) {
    if (!json)
        return true;
    if (!json_is_array(json))
        return expected(reader, "a list");
    size_t item_size = field->shape ? field->shape->size : sizeof(int64_t);
    list->count = list->capacity = json_array_size(json);
    list->items = list->count ? arena_alloc(reader->arena, list->count * item_size) : NULL;
    for (size_t i = 0; i < list->count; i++) {
        if (!read_item(reader, json_array_get(json, i), field, list, i)) {
            reader->place = arena_printf(reader->arena, "[%zu]%s", i, reader->place);
            return false;
        }
    }
    return true;
}

static bool read_value(struct reader *reader, const json_t *json, const struct field *field,
                       void *value) {
    switch (field->type) {
    case FIELD_TEXT:
        return read_text(reader, json, value);
    case FIELD_ENUM:
        *(unsigned *)value = enum_read(field->names, json_string_value(json));
        return !json || json_is_string(json) || expected(reader, "a string");
    case FIELD_INTEGER:
        return read_integer(reader, json, value);
    case FIELD_FLAG:
        *(bool *)value = json_is_true(json);
        return !json || json_is_boolean(json) || expected(reader, "true or false");
    case FIELD_OBJECT:
        if (!json)
            return true;
        *(void **)value = arena_alloc(reader->arena, field->shape->size);
        return read_object(reader, json, field->shape, *(void **)value);
    default:
        return read_list(reader, json, field, value);
    }
}

static bool read_object(struct reader *reader, const json_t *json, const struct shape *shape,
                        void *object) {
    if (!json_is_object(json))
        return expected(reader, "an object");
    LIST_EACH (field, shape->fields) {
        void *value = value_of(object, field);
        if (field->type == FIELD_FLATTENED) {
            if (!read_object(reader, json, field->shape, value))
                return false;
        } else if (!read_value(reader, unless_null(json_object_get(json, field->name)), field,
                               value)) {
            reader->place = arena_printf(reader->arena, ".%s%s", field->name, reader->place);
            return false;
        }
    }
    return true;
}

static const char *check_format(struct reader *reader, const json_t *root) {
    int64_t version;
    if (!same_text(json_string_value(json_object_get(root, "format")), REPORT_FORMAT))
        return "not a cudatrace report: it has no \"format\": \"" REPORT_FORMAT "\"";
    if (!read_integer(reader, json_object_get(root, "version"), &version) || version < 1)
        return "damaged: its \"version\" should be a whole number from 1";
    if (version > REPORT_VERSION)
        return arena_printf(reader->arena,
                            "written in format version %lld by a newer cudatrace; this one reads "
                            "up to version %d",
                            (long long)version, REPORT_VERSION);
    return NULL;
}

static const char *read_root(struct arena *arena, const json_t *root, struct report *report) {
    struct reader reader = {.arena = arena,
                            .process_count = json_array_size(json_object_get(root, "processes"))};
    const char *problem = check_format(&reader, root);
    if (problem)
        return problem;
    if (!read_object(&reader, root, &report_shape, report))
        return arena_printf(arena, "damaged: %s should be %s", reader.place + 1, reader.problem);
    if ((report->process != NULL) == (report->processes.count > 0))
        return "damaged: it should have either \"process\" or \"processes\"";
    report_summarise(arena, report);
    return NULL;
}

static const char *describe_error(struct arena *arena, const json_error_t *error,
                                  const struct text *source) {
    enum json_error_code code = json_error_code(error);
    if (code == json_error_stack_overflow)
        return arena_printf(arena, "nested more than %d levels deep, which no report is",
                            JSON_PARSER_MAX_DEPTH);
    /* jansson reports a file that ends inside a word or a character as having a bad one. */
    bool at_the_end = (size_t)error->position + 4 > source->length &&
                      !strchr(source->data + error->position - (error->position > 0), '}');
    if (code == json_error_premature_end_of_input ||
        (at_the_end && code != json_error_end_of_input_expected))
        return arena_printf(arena, "truncated: it ends after %s bytes, in the middle of the JSON",
                            format_count((int64_t)source->length).text);
    if (code == json_error_end_of_input_expected)
        return arena_printf(arena, "more follows the JSON at line %d: a file holds one report",
                            error->line);
    return arena_printf(arena, "not valid JSON at line %d, column %d: %s", error->line,
                        error->column,
                        code == json_error_null_character ? "a string holds \\u0000" : error->text);
}

const char *report_read(struct arena *arena, const char *path, struct report *report) {
    struct text source = {.arena = arena};
    json_error_t error;
    *report = (struct report){0};
    if (report_from_stamp(arena, path, report))
        return NULL;
    const char *problem = read_source(path, &source);
    if (problem)
        return problem;
    json_t *root = tree_parse(source.data, source.length, &error);
    problem = root ? read_root(arena, root, report) : describe_error(arena, &error, &source);
    tree_drop(root);
    return problem;
}
