#include "report/json.h"

#include "report/schema.h"

void json_add_string(struct text *out, const char *string) {
    if (!string) {
        text_add(out, "null");
        return;
    }
    text_add(out, "\"");
    const char *plain = string; /* the start of a run that needs no escaping */
    while (*string) {
        uint32_t c;
        size_t length = utf8_decode(string, &c);
        bool is_control = length > 0 && controls_a_terminal(c);
        if (length == 0 || is_control || c == '"' || c == '\\') {
            text_add_bytes(out, plain, (size_t)(string - plain));
            if (length == 0 || is_control)
                text_printf(out, "\\u%04x", length ? c : 0xfffd);
            else
                text_printf(out, "\\%c", (char)c);
            plain = string + (length ? length : 1);
        }
        string += length ? length : 1;
    }
    text_add_bytes(out, plain, (size_t)(string - plain));
    text_add(out, "\"");
}

static void add_integer(struct text *out, int64_t value) {
    if (value == UNKNOWN)
        text_add(out, "null");
    else
        text_printf(out, "%lld", (long long)value);
}

static void add_object(struct text *out, const struct shape *shape, const char *object, int depth);

/* The report's fields and its lists' rows get a line each, so that grep and diff work. */
static void add_list(struct text *out, const struct field *field, any_list list, int depth) {
    text_add(out, "[");
    for (size_t i = 0; i < list.count; i++) {
        text_add(out, i ? "," : "");
        if (field->type == FIELD_TEXTS) {
            json_add_string(out, ((const char **)list.items)[i]);
        } else if (field->type == FIELD_INTEGERS) {
            add_integer(out, ((int64_t *)list.items)[i]);
        } else {
            text_add(out, depth == 0 ? "\n  " : "");
            add_object(out, field->shape, row_at(&list, field->shape, i), depth + 1);
        }
    }
    text_add(out, "]");
}

static void add_value(struct text *out, const struct field *field, const void *value, int depth) {
    switch (field->type) {
    case FIELD_TEXT:
        json_add_string(out, *(const char *const *)value);
        break;
    case FIELD_ENUM:
        json_add_string(out, enum_name(field->names, *(const unsigned *)value));
        break;
    case FIELD_INTEGER:
        add_integer(out, *(const int64_t *)value);
        break;
    case FIELD_FLAG:
        text_add(out, *(const bool *)value ? "true" : "false");
        break;
    case FIELD_OBJECT:
        add_object(out, field->shape, *(void *const *)value, depth + 1);
        break;
    default:
        add_list(out, field, *(const any_list *)value, depth);
    }
}

static void add_fields(struct text *out, const struct shape *shape, const char *object, int depth) {
    LIST_EACH (field, shape->fields) {
        const void *value = value_of(object, field);
        if (field->type == FIELD_FLATTENED) {
            add_fields(out, field->shape, value, depth);
        } else if (!field->only_if_set || ((const any_list *)value)->count > 0) {
            text_add(out, out->data[out->length - 1] == '{' ? "" : ",");
            text_add(out, depth == 0 ? "\n \"" : "\"");
            text_add(out, field->name);
            text_add(out, depth == 0 ? "\": " : "\":");
            add_value(out, field, value, depth);
        }
    }
}

static void add_object(struct text *out, const struct shape *shape, const char *object, int depth) {
    if (!object) {
        text_add(out, "null");
        return;
    }
    text_add(out, "{");
    add_fields(out, shape, object, depth);
    text_add(out, depth == 0 ? "\n}\n" : "}");
}

void report_write_json(struct text *out, const struct report *report) {
    add_object(out, &report_shape, (const char *)report, 0);
}
