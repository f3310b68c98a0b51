/* Copies and memsets are noted instead of made: on the stand-in they would fill the host's memory.
 */
#include "cases.h"

#include <cuda_runtime_api.h>

static char *written_up_to;

/* Each write must go on where the previous one ended. */
static cudaError_t note_write(void *to, size_t bytes) {
    assert(!written_up_to || to == written_up_to);
    written_up_to = (char *)to + bytes;
    return cudaSuccess;
}

#define cudaMemcpy(to, from, bytes, kind) ((void)(from), (void)(kind), note_write(to, bytes))
#define cudaMemset(to, byte, bytes) ((void)(byte), note_write(to, bytes))
#include <cudatrace/memory.h>

static const size_t many = GIB + 3;

static void check_all_was_written(float *block) {
    assert(block && written_up_to == (char *)(block + many));
    written_up_to = NULL;
}

CASE(fills_cover_more_than_4_gib) {
    for (int value = 0; value < 2; value++) {
        float *block = cudatrace_alloc_fill(float, many, (float)value);
        check_all_was_written(block);
        cudatrace_free(block);
    }
}

CASE(copies_cover_more_than_4_gib) {
    const float *unread = NULL;
    float *block = cudatrace_alloc_upload(float, unread, many);
    check_all_was_written(block);
    cudatrace_upload(block, unread, many);
    check_all_was_written(block);
    cudatrace_download(block, unread, many);
    check_all_was_written(block);
    cudatrace_copy(block, unread, many);
    check_all_was_written(block);
    cudatrace_memset(block, 0, many);
    check_all_was_written(block);
    cudatrace_free(block);
}
