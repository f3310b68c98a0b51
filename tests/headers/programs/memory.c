#include "cases.h"

#include <cudatrace/device.h>
#include <cudatrace/memory.h>

CASE(no_elements_need_no_memory) {
    int *none = NULL;
    assert(!cudatrace_alloc(int, 0) && !cudatrace_alloc_upload(int, none, 0));
    assert(!cudatrace_alloc_fill(int, 0, 1) && !cudatrace_download_new(int, none, 0));
    assert(cudatrace_upload(none, none, 0) && cudatrace_download(none, none, 0));
    assert(cudatrace_copy(none, none, 0) && cudatrace_memset(none, 1, 0) && cudatrace_free(none));
}

CASE(elements_make_the_round_trip) {
    static double host[4097], back[4097];
    static const size_t counts[] = {1, 2, 4095, 4096, 4097};
    for (size_t i = 0; i < 4097; i++)
        host[i] = (double)i + 0.5;
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        size_t count = counts[i];
        double *first = cudatrace_alloc_upload(double, (const double *)host, count);
        double *second = cudatrace_alloc(double, count);
        assert(cudatrace_copy(second, first, count) && cudatrace_download(back, second, count));
        for (size_t k = 0; k < 4097; k++)
            assert(back[k] == (k < count ? host[k] : 0));
        assert(cudatrace_free(first) && cudatrace_free(second));
    }
}

CASE(part_of_a_block_is_counted_in_elements) {
    const uint16_t host[2] = {7, 8}, expected[6] = {1, 7, 8, 0xabab, 0xabab, 1};
    uint16_t *block = cudatrace_alloc_fill(uint16_t, 6, 1);
    assert(cudatrace_upload(block + 1, host, 2) && cudatrace_memset(block + 3, 0xab, 2));
    uint16_t *back = cudatrace_download_new(uint16_t, block, 6);
    assert(back && memcmp(back, expected, sizeof expected) == 0);
    free(back);
    cudatrace_free(block);
}

static void check_filled(void *block, size_t count, const void *value, size_t size) {
    char *back = cudatrace_download_new(char, (char *)block, count *size);
    assert(back);
    for (size_t i = 0; i < count; i++)
        assert(memcmp(back + (i * size), value, size) == 0);
    free(back);
    cudatrace_free(block);
}

#define CHECK_FILL(type, count, value) \
    check_filled(cudatrace_alloc_fill(type, count, value), count, &(value), sizeof(type))

struct colour {
    uint8_t red, green, blue;
};

struct wider_than_a_page {
    int values[1500];
};

CASE(every_element_is_filled) {
    static const size_t counts[] = {1, 2, 1023, 1024, 1025, 1365, 1366, 2048, 2049, 100003};
    const uint8_t byte = 200;
    const int same_bytes = -1;
    const float minus_zero = -0.0F;
    const struct colour colour = {1, 1, 2};
    static struct wider_than_a_page wide;
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        CHECK_FILL(uint8_t, counts[i], byte);
        CHECK_FILL(int, counts[i], same_bytes);
        CHECK_FILL(float, counts[i], minus_zero);
        CHECK_FILL(struct colour, counts[i], colour);
    }
    wide.values[1499] = 5;
    CHECK_FILL(struct wider_than_a_page, 1, wide);
    CHECK_FILL(struct wider_than_a_page, 7, wide);
}

CASE(a_fill_value_is_converted_like_an_initialiser) {
    const double three = 3;
    const struct colour colour = {4, 5, 6};
    void *const pointer = (void *)&three;
    check_filled(cudatrace_alloc_fill(double, 5, 3), 5, &three, sizeof three);
    check_filled(cudatrace_alloc_fill(struct colour, 5, {4, 5, 6}), 5, &colour, sizeof colour);
    CHECK_FILL(void *, 5, pointer);
}

CASE(arguments_are_evaluated_once) {
    int host[3] = {1, 2, 3}, *from = host, value = 9;
    size_t count = 1;
    int *blocks[3], **next = blocks;
    blocks[0] = cudatrace_alloc(int, count++);
    blocks[1] = cudatrace_alloc_upload(int, from++, count++);
    blocks[2] = cudatrace_alloc_fill(int, count++, value++);
    /* NOLINTBEGIN(bugprone-macro-repeated-side-effects): the repeats are not evaluated */
    cudatrace_upload(*next++, from++, 1);
    cudatrace_memset(*next++, value++, 1);
    /* NOLINTEND(bugprone-macro-repeated-side-effects) */
    cudatrace_free(*next++);
    assert(count == 4 && from == host + 2 && value == 11 && next == blocks + 3);
    cudatrace_free(blocks[0]);
    cudatrace_free(blocks[1]);
}

CASE(a_block_can_exceed_4_gib) {
    const size_t count = GIB + 1;
    uint32_t *block = cudatrace_alloc(uint32_t, count), last = 0;
    assert(block && cudatrace_memset(block + count - 1, 3, 1));
    assert(cudatrace_download(&last, block + count - 1, 1) && last == 0x03030303);
    cudatrace_free(block);
}

CASE(a_size_that_overflows_is_refused) {
    const size_t wraps_to_8 = (SIZE_MAX / 8) + 2;
    double host[1] = {1}, *block = cudatrace_alloc(double, 1);
    assert(!cudatrace_alloc(double, wraps_to_8));
    FAILED_WITH("cudaErrorInvalidValue", "2305843009213693953 elements of 8 bytes overflow");
    assert(!cudatrace_alloc_upload(double, host, wraps_to_8));
    FAILED_WITH("cudaErrorInvalidValue", "overflow");
    assert(!cudatrace_alloc_fill(double, wraps_to_8, 1));
    FAILED_WITH("cudaErrorInvalidValue", "overflow");
    assert(!cudatrace_download_new(double, block, wraps_to_8));
    FAILED_WITH("cudaErrorInvalidValue", "overflow");
    assert(!cudatrace_upload(block, host, wraps_to_8));
    FAILED_WITH("cudaErrorInvalidValue", "overflow");
    assert(!cudatrace_download(host, block, wraps_to_8));
    FAILED_WITH("cudaErrorInvalidValue", "overflow");
    assert(!cudatrace_copy(block, block, wraps_to_8));
    FAILED_WITH("cudaErrorInvalidValue", "overflow");
    assert(!cudatrace_memset(block, 0, wraps_to_8));
    FAILED_WITH("cudaErrorInvalidValue", "overflow");
    cudatrace_free(block);
}

CASE(a_refusal_gives_the_size_and_the_place) {
    char *block = cudatrace_alloc(char, 1);
    assert(!cudatrace_alloc(float, 1024 * GIB));
    FAILED_WITH("cudaErrorMemoryAllocation", "no room for 4398046511104 bytes on the device");
    assert(strcmp(last_failure.expression, "cudatrace_alloc(float, 1024 * GIB)") == 0);
    assert(!cudatrace_download_new(char, block, SIZE_MAX));
    FAILED_WITH("cudaErrorMemoryAllocation", "18446744073709551615 bytes on the host");
    cudatrace_free(block);
}

CASE(what_cuda_refuses_is_reported) {
    char host[101] = "", *block = cudatrace_alloc(char, 100);
    assert(!cudatrace_upload(block, host, 101));
    FAILED_WITH("cudaErrorInvalidValue", "");
    assert(!cudatrace_download_new(char, block, 101));
    FAILED_WITH("cudaErrorInvalidValue", "");
    assert(cudatrace_free(block));
    assert(!cudatrace_free(block));
    FAILED_WITH("cudaErrorInvalidValue", "");
}

CASE_WITH(a_block_that_cannot_be_filled_is_freed, "STANDIN_CALLS=cuStreamSynchronize=999") {
    static char host[1 << 22];
    uint64_t used = cudatrace_get_memory_info().used_bytes;
    assert(!cudatrace_alloc_upload(char, host, sizeof host));
    FAILED_WITH("cudaErrorUnknown", "");
    assert(!cudatrace_alloc_fill(int, 1 << 20, 5));
    FAILED_WITH("cudaErrorUnknown", "");
    assert(cudatrace_get_memory_info().used_bytes == used);
}
