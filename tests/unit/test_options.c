#include "unit.h"

#include "base/options.h"

static struct options parsed;

static const char *complaints_about(const char *source) {
    struct text complaints = {.arena = &scratch};
    text_add(&complaints, "");
    memset(&parsed, 0x55, sizeof parsed);
    options_parse(&parsed, source, &complaints);
    return complaints.data;
}

static void parse_cleanly(const char *source) {
    assert_string_equal(complaints_about(source), "");
}

static void assert_one_complaint(const char *source, const char *first, const char *second) {
    const char *said = complaints_about(source);
    assert_true(starts_with(said, "cudatrace: "));
    assert_ptr_equal(strchr(said, '\n'), said + strlen(said) - 1);
    assert_contains(said, first);
    assert_contains(said, second);
}

TEST(nothing_gives_the_defaults) {
    parse_cleanly(" :\t\n: ");
    assert_int_equal(parsed.help, 0);
    assert_int_equal(parsed.timing, TIMING_SAMPLE);
    assert_int_equal(parsed.nvtx, 1);
    assert_int_equal(parsed.rows, 10);
    assert_string_equal(parsed.log, "");
    assert_string_equal(parsed.json, "");
}

TEST(spaces_and_colons_separate) {
    parse_cleanly("timing=all:rows=3 json=a.json\nnvtx=0::");
    assert_int_equal(parsed.timing, TIMING_ALL);
    assert_int_equal(parsed.rows, 3);
    assert_string_equal(parsed.json, "a.json");
    assert_int_equal(parsed.nvtx, 0);
}

TEST(quotes_keep_separators_and_the_other_quote) {
    parse_cleanly("log='a b:\"c' json=\"it's=here\":rows=2");
    assert_string_equal(parsed.log, "a b:\"c");
    assert_string_equal(parsed.json, "it's=here");
    assert_int_equal(parsed.rows, 2);
}

TEST(the_last_value_wins) {
    parse_cleanly("json=a timing=all timing=OFF json=");
    assert_int_equal(parsed.timing, TIMING_OFF);
    assert_string_equal(parsed.json, "");
}

TEST(flags_take_the_usual_words) {
    static const char *const words[] = {"0", "1", "false", "TRUE", "No", "yes", "off", "on"};
    for (size_t i = 0; i < LENGTH(words); i++) {
        parse_cleanly(arena_printf(&scratch, "nvtx=%s help=%s", words[i], words[i]));
        assert_int_equal(parsed.nvtx, i % 2);
        assert_int_equal(parsed.help, i % 2);
    }
}

TEST(an_unknown_key_names_the_nearest_and_the_rest_applies) {
    assert_one_complaint("jsno=x rows=4", "'jsno'", "'json'");
    assert_int_equal(parsed.rows, 4);
    assert_one_complaint("TIMING=all", "'TIMING'", "'timing'");
}

TEST(a_bad_value_keeps_the_earlier_one) {
    assert_one_complaint("timing=all timing=of", "'of'", "'off'");
    assert_int_equal(parsed.timing, TIMING_ALL);
    assert_one_complaint("nvtx=flase", "'flase'", "'false'");
    assert_int_equal(parsed.nvtx, 1);
    assert_one_complaint("json=a json=%z", "'%z'", "%p");
    assert_string_equal(parsed.json, "a");
}

TEST(numbers_are_whole_and_in_range) {
    static const char *const bad[] = {"0",   "-1", "1000001",    "3x",
                                      "1.5", "",   "4294967297", "99999999999999999999999"};
    for (size_t i = 0; i < LENGTH(bad); i++) {
        assert_one_complaint(arena_printf(&scratch, "rows=%s", bad[i]), "'rows'", "1 to 1000000");
        assert_int_equal(parsed.rows, 10);
    }
    parse_cleanly("rows=1000000");
    assert_int_equal(parsed.rows, 1000000);
}

TEST(a_key_alone_and_an_open_quote_are_explained) {
    assert_one_complaint("help", "'help'", "help=1");
    assert_one_complaint("rows=2 log='x rows=3", "'log'", "quote");
    assert_int_equal(parsed.rows, 2);
    assert_string_equal(parsed.log, "");
}

TEST(a_path_fits_or_is_refused) {
    parse_cleanly(arena_printf(&scratch, "log=%0*d", PATH_SIZE - 1, 0));
    assert_int_equal(strlen(parsed.log), PATH_SIZE - 1);
    assert_one_complaint(arena_printf(&scratch, "log=%0*d", PATH_SIZE, 0), "'log'", "4095");
    assert_string_equal(parsed.log, "");
}

TEST(a_complaint_is_short_and_safe_for_a_terminal) {
    assert_one_complaint("rows='\033[2J\n'", "\\x1b[2J\\x0a", "'rows'");
    assert_in_range(strlen(complaints_about(arena_printf(&scratch, "%0*d=1", 100000, 0))), 1, 160);
}

TEST(random_input_leaves_valid_options) {
    static const char *const pieces[] = {"log", "json", "rows", "timing", "nvtx", "=",   "=",
                                         "'",   "\"",   ":",    " ",      "%",    "%q{", "}",
                                         "7",   "all",  "\xff", "\033",   "-",    "\xc3"};
    for (int round = 0; round < 5000; round++) {
        struct text source = {.arena = &scratch};
        for (uint64_t left = 1 + random_below(12); left > 0; left--)
            text_add(&source, pieces[random_below(LENGTH(pieces))]);
        assert_null(strpbrk(complaints_about(source.data), "\033\xff\xc3"));
        assert_in_range(parsed.rows, 1, 1000000);
        assert_in_range(parsed.timing, TIMING_SAMPLE, TIMING_OFF);
        assert_in_range(strnlen(parsed.log, PATH_SIZE), 0, source.length);
        arena_release(&scratch);
    }
}

TEST(every_default_in_the_help_parses_to_the_default) {
    struct text help = {.arena = &scratch};
    options_help(&help);
    assert_contains(help.data, "  timing=sample|all|off  (default sample)\n");
    parse_cleanly("");
    static struct options defaults;
    memcpy(&defaults, &parsed, sizeof defaults);
    size_t checked = 0;
    for (char *line = strtok(help.data, "\n"); line; line = strtok(NULL, "\n")) {
        const char *value = strstr(line, "  (default ");
        if (!value)
            continue;
        value += strlen("  (default ");
        parse_cleanly(arena_printf(&scratch, "%.*s=%.*s", (int)strcspn(line, "="), line,
                                   (int)strcspn(value, ")"), value));
        assert_memory_equal(&parsed, &defaults, sizeof parsed);
        checked++;
    }
    assert_true(checked >= 4);
}
