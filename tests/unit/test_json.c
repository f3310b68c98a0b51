#include "unit.h"

#include "report/json.h"

#include <jansson.h>

static const char *quoted(const char *string) {
    struct text out = {.arena = &scratch};
    json_add_string(&out, string);
    return out.data;
}

/* Through an independent reader, which refuses broken UTF-8 and bare control characters. */
static const char *read_back(const char *string) {
    json_error_t error;
    json_t *value = json_loads(quoted(string), JSON_DECODE_ANY, &error);
    if (!value)
        fail_msg("%s: %s", quoted(string), error.text);
    const char *copy = arena_text(&scratch, json_string_value(value));
    json_decref(value);
    return copy;
}

TEST(strings_are_escaped) {
    assert_string_equal(quoted(NULL), "null");
    assert_string_equal(quoted(""), "\"\"");
    assert_string_equal(quoted("a\"b\\c"), "\"a\\\"b\\\\c\"");
    assert_string_equal(quoted("\n\033\x7f\xc2\x9b"), "\"\\u000a\\u001b\\u007f\\u009b\"");
    assert_string_equal(quoted((char[]){'\xe2', '\x80', '\xae', 0}), "\"\\u202e\"");
    assert_string_equal(quoted("größe 😀"), "\"größe 😀\"");
}

TEST(each_broken_byte_becomes_a_replacement_character) {
    assert_string_equal(read_back("x\xffy"), "x\ufffdy");
    assert_string_equal(read_back("\xe2\x82\""), "\ufffd\ufffd\"");
    assert_string_equal(read_back("\xed\xa0\x80"), "\ufffd\ufffd\ufffd");
    assert_string_equal(read_back("\xc0\xa2"), "\ufffd\ufffd");
}

TEST(valid_text_survives) {
    static const char *const wide[] = {"\xc2\x85", "é", "\u2028", "\uffff", "\U0010ffff"};
    for (int round = 0; round < 2000; round++) {
        struct text text = {.arena = &scratch};
        for (int i = 0; i < 16; i++) {
            char ascii[2] = {(char)(1 + random_below(127))};
            text_add(&text, random_below(4) ? ascii : wide[random_below(LENGTH(wide))]);
        }
        assert_string_equal(read_back(text.data), text.data);
    }
}

TEST(any_bytes_give_valid_json) {
    for (int round = 0; round < 5000; round++) {
        char bytes[12] = "";
        for (size_t i = 0; i + 1 < sizeof bytes; i++)
            bytes[i] = (char)(1 + random_below(255));
        assert_true(strlen(read_back(bytes)) >= strlen(bytes));
    }
}

TEST(a_foreign_name_keeps_one_value_and_is_written_back) {
    char name[] = "migrated";
    enum process_ending ending = enum_read(&process_ending_names, name);
    name[0] = 'X';
    assert_true(is_foreign(ending));
    assert_int_not_equal(enum_read(&process_ending_names, name), ending);
    assert_int_equal(enum_read(&process_ending_names, "migrated"), ending);
    assert_int_equal(enum_named(&process_ending_names, "migrated"), NO_ENDING);
    assert_int_equal(enum_read(&process_ending_names, "_exit"), ENDING_IMMEDIATE_EXIT);
    assert_int_equal(enum_read(&process_ending_names, NULL), NO_ENDING);

    struct text out = {.arena = &scratch};
    report_write_json(&out, &(struct report){.process = &(struct process_row){.ending = ending}});
    assert_non_null(strstr(out.data, "\"ending\":\"migrated\",\"exit_status\""));
    assert_non_null(strstr(out.data, "\"seen_at\":null"));
}

TEST(an_empty_report_is_valid_json_without_repeated_keys) {
    struct text out = {.arena = &scratch};
    report_write_json(&out, &(struct report){0});
    json_t *report = json_loads(out.data, JSON_REJECT_DUPLICATES, NULL);
    assert_true(json_is_array(json_object_get(report, "leaks")));
    assert_int_equal(json_array_size(json_object_get(report, "leaks")), 0);
    json_decref(report);
}
