#include "table/table.h"

#include "base/hash.h"
#include "decoders/decoders.h"

#include <pthread.h>

static const struct names {
#define ROW(api, symbol, family, decoder, per_thread) char of_##symbol[sizeof #symbol];
#include "table/rows.h"
} names = {
#define ROW(api, symbol, family, decoder, per_thread) #symbol,
#include "table/rows.h"
};
const char *const function_names = (const char *)&names;

/* The hottest prototypes that need no general forwarding. Leaving one out costs only time. */
#define LIKE(decoder, model) __builtin_types_compatible_p(__typeof__(decoder), __typeof__(model))
#define IN_REGISTERS(decoder)                                                              \
    (LIKE(decoder, on_alloc) || LIKE(decoder, on_alloc_async) || LIKE(decoder, on_free) || \
     LIKE(decoder, on_free_async) || LIKE(decoder, on_copy_async) ||                       \
     LIKE(decoder, on_copy_htod_async) || LIKE(decoder, on_copy_dtoh_async) ||             \
     LIKE(decoder, on_launch_ex) || LIKE(decoder, on_stream_synchronize) ||                \
     LIKE(decoder, on_runtime_alloc) || LIKE(decoder, on_runtime_alloc_async) ||           \
     LIKE(decoder, on_runtime_free) || LIKE(decoder, on_runtime_free_async) ||             \
     LIKE(decoder, on_runtime_copy_async) || LIKE(decoder, on_runtime_memset_async))

const struct function functions[] = {
#define ROW(api, symbol, family, decoder, per_thread) \
    {decoder,    offsetof(struct names, of_##symbol), \
     API_##api,  FAMILY_##family,                     \
     per_thread, IN_REGISTERS(decoder)},
#include "table/rows.h"
};
const size_t function_count = LENGTH(functions);

struct hook export_hooks[LENGTH(functions) * API_VERSION_COUNT];

enum { INDEX_SIZE = 1 << 13 };
_Static_assert(2 * LENGTH(functions) <= INDEX_SIZE, "the name index is too full");
static uint16_t row_numbers[INDEX_SIZE]; /* from 1 */

static uint16_t *index_slot(const char *symbol) {
    for (size_t at = hash_bytes(symbol, strlen(symbol));; at++) {
        uint16_t *slot = &row_numbers[at % INDEX_SIZE];
        if (*slot == 0 || strcmp(function_symbol(&functions[*slot - 1]), symbol) == 0)
            return slot;
    }
}

static void build_index(void) {
    for (size_t row = 0; row < LENGTH(functions); row++)
        *index_slot(function_symbol(&functions[row])) = (uint16_t)(row + 1);
}

const struct function *function_named(const char *symbol) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_index);
    uint16_t number = *index_slot(symbol);
    return number ? &functions[number - 1] : NULL;
}

const char *api_version(enum api api, size_t index) {
    static const char *const versions[API_COUNT][API_VERSION_COUNT] = {
        [API_DRIVER] = {DRIVER_VERSIONS},     [API_RUNTIME] = {RUNTIME_VERSIONS},
        [API_CUBLAS] = {CUBLAS_VERSIONS},     [API_CUBLASLT] = {CUBLASLT_VERSIONS},
        [API_CUSOLVER] = {CUSOLVER_VERSIONS}, [API_CURAND] = {CURAND_VERSIONS},
        [API_NVRTC] = {NVRTC_VERSIONS},

    };
    return versions[api][index][0] ? versions[api][index] : NULL;
}

const char *status_name(enum api api, int code) {
    static const struct {
        uint8_t api;
        int code;
        char name[64];
    } statuses[] = {
#define STATUS(api, code, name) {API_##api, code, #name},
#include "table/statuses.def"
    };
    for (size_t i = 0; i < LENGTH(statuses); i++)
        if (statuses[i].api == api && statuses[i].code == code)
            return statuses[i].name;
    return NULL;
}
