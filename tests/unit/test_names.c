#include "unit.h"

#include "stack/symbols.h"
#include "table/table.h"

TEST(symbols_get_their_source_spelling) {
    static const char *const names[][2] = {
        {"cudaMalloc", "cudaMalloc"},
        {"cuMemAlloc_v2", "cuMemAlloc"},
        {"cudaMemcpy_ptds", "cudaMemcpy"},
        {"cuMemcpyHtoDAsync_v2_ptsz", "cuMemcpyHtoDAsync"},
        {"__cudaLaunchKernel_ptsz", "cudaLaunchKernel"},
        {"cublasSgemm_v2_64", "cublasSgemm_64"},
        {"cusolverDnXgesvd_bufferSize", "cusolverDnXgesvd_bufferSize"},
        {"cuMade_visible", "cuMade_visible"},
        {"", ""},
    };
    for (size_t i = 0; i < LENGTH(names); i++)
        assert_string_equal(source_name(names[i][0]).text, names[i][1]);
}

TEST(a_long_symbol_is_cut) {
    struct source_name name = source_name(arena_printf(&scratch, "%0*d", 500, 0));
    assert_int_equal(strlen(name.text), sizeof name.text - 1);
}

TEST(only_valid_cpp_names_are_demangled) {
    assert_string_equal(demangle(&scratch, "_Z5relaxPfi"), "relax(float*, int)");
    assert_string_equal(demangle(&scratch, "_ZN2ns4fillIdEEvPT_"),
                        "void ns::fill<double>(double*)");
    assert_string_equal(demangle(&scratch, "f"), "f");
    assert_string_equal(demangle(&scratch, "_Z99cut"), "_Z99cut");
    assert_null(demangle(&scratch, NULL));
}

static const char *pointer_to_pointer(size_t depth) {
    char *stars = memset(arena_alloc(&scratch, depth + 1), 'P', depth);
    return arena_printf(&scratch, "_Z1f%si", stars);
}

TEST(long_names_are_demangled_up_to_a_limit) {
    const char *identifier = arena_printf(&scratch, "k%0*d", 4999, 0);
    assert_string_equal(demangle(&scratch, arena_printf(&scratch, "_Z5000%sv", identifier)),
                        arena_printf(&scratch, "%s()", identifier));
    const char *huge = pointer_to_pointer(1000000);
    assert_ptr_equal(demangle(&scratch, huge), huge);
}
