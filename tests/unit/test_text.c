#include "unit.h"

#include <iconv.h>

TEST(text_grows_and_stays_terminated) {
    struct text text = {.arena = &scratch};
    for (int i = 0; i < 20000; i++) {
        text_printf(&text, "%05d", i);
        text_add(&text, ",");
        assert_int_equal(text.data[text.length], '\0');
    }
    assert_int_equal(text.length, 6 * 20000);
    assert_true(starts_with(text.data, "00000,00001,"));
    assert_true(ends_with(text.data, ",19998,19999,"));
}

/* The length of the first character and its value according to glibc, or 0. */
static size_t decode_with_iconv(iconv_t converter, char *bytes, uint32_t *code_point) {
    char *in = bytes, *out = (char *)code_point;
    size_t in_left = 4, out_left = sizeof *code_point;
    iconv(converter, &in, &in_left, &out, &out_left);
    return out_left == 0 ? (size_t)(in - bytes) : 0;
}

TEST(utf8_agrees_with_iconv) {
    static const uint8_t later[] = {0, 0x7f, 0x80, 0xbf, 0xc0};
    iconv_t converter = iconv_open("UTF-32LE", "UTF-8");
    assert_int_not_equal((intptr_t)converter, -1);
    for (unsigned first = 0x7f; first < 256; first++) {
        for (unsigned second = 0x7f; second <= 0xc0; second++) {
            for (size_t i = 0; i < LENGTH(later) * LENGTH(later); i++) {
                char bytes[5] = {(char)first, (char)second, (char)later[i / LENGTH(later)],
                                 (char)later[i % LENGTH(later)]};
                uint32_t ours, theirs;
                size_t length = utf8_decode(bytes, &ours);
                assert_int_equal(length, decode_with_iconv(converter, bytes, &theirs));
                if (length)
                    assert_int_equal(ours, theirs);
            }
        }
    }
    iconv_close(converter);
}

TEST(printable_keeps_ordinary_text) {
    assert_string_equal(printable(&scratch, "", 20), "");
    assert_string_equal(printable(&scratch, "größe<T>(%s) 日本 😀", 30), "größe<T>(%s) 日本 😀");
    assert_string_equal(printable(&scratch, NULL, 20), "?");
}

TEST(printable_escapes_what_a_terminal_would_obey) {
    assert_string_equal(printable(&scratch, "a\033[0m\n\x7f", 20), "a\\x1b[0m\\x0a\\x7f");
    assert_string_equal(printable(&scratch, "\xc2\x9b", 20), "\\xc2\\x9b");
    const char right_to_left[] = {'\xe2', '\x80', '\xae', '\0'};
    assert_string_equal(printable(&scratch, right_to_left, 20), "\\xe2\\x80\\xae");
    assert_string_equal(printable(&scratch, "\xff ok \xe2\x82", 20), "\\xff ok \\xe2\\x82");
}

TEST(printable_cuts_the_middle_by_characters) {
    assert_string_equal(printable(&scratch, "0123456789ab", 12), "0123456789ab");
    assert_string_equal(printable(&scratch, "0123456789abc", 12), "012345...abc");
    assert_string_equal(printable(&scratch, "ääääääääääööö", 12), "ääääää...ööö");
}

TEST(counts_get_commas) {
    assert_string_equal(format_count(0).text, "0");
    assert_string_equal(format_count(999).text, "999");
    assert_string_equal(format_count(1000).text, "1,000");
    assert_string_equal(format_count(-123456).text, "-123,456");
    assert_string_equal(format_count(INT64_MIN).text, "-9,223,372,036,854,775,808");
}

TEST(figures_have_three_digits_and_round_into_the_next_unit) {
    assert_string_equal(format_bytes(0).text, "0 B");
    assert_string_equal(format_bytes(1023).text, "1023 B");
    assert_string_equal(format_bytes(1024).text, "1.00 KiB");
    assert_string_equal(format_bytes(1075).text, "1.05 KiB");
    assert_string_equal(format_bytes((1 << 20) - 1).text, "1.00 MiB");
    assert_string_equal(format_bytes(-(7 << 20)).text, "-7.00 MiB");
    assert_string_equal(format_bytes(INT64_MAX).text, "8.00 EiB");
    assert_string_equal(format_duration(999).text, "999 ns");
    assert_string_equal(format_duration(9994).text, "9.99 us");
    assert_string_equal(format_duration(9996).text, "10.0 us");
    assert_string_equal(format_duration(99960).text, "100 us");
    assert_string_equal(format_duration(999600).text, "1.00 ms");
    assert_string_equal(format_duration(INT64_MAX).text, "9223372037 s");
    assert_string_equal(format_rate(55300000000).text, "55.3 GB/s");
}

TEST(a_uuid_is_spelt_as_nvidia_smi_does) {
    const char *bytes = "\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff";
    assert_string_equal(format_uuid(bytes, "NVIDIA H200").text,
                        "GPU-00112233-4455-6677-8899-aabbccddeeff");
    assert_string_equal(format_uuid(bytes, "NVIDIA H200 MIG 1g.18gb").text,
                        "MIG-00112233-4455-6677-8899-aabbccddeeff");
}
