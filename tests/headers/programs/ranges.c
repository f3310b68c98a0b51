#include "cases.h"
#include "noted_ranges.h"

#include <cudatrace/range.h>

CASE(ranges_nest) {
    cudatrace_range_push("outer");
    cudatrace_range_push(NULL);
    cudatrace_range_pop();
    cudatrace_range_pop();
    assert(strcmp(ranges, "(outer())") == 0);
}

static void leave_early(const char *const *names) {
    CUDATRACE_RANGE_SCOPE("all");
    while (true) {
        CUDATRACE_RANGE_SCOPE(*names++);
        CUDATRACE_RANGE_SCOPE("%s");
        if (!*names)
            return;
    }
}

CASE(a_scope_ends_by_every_path) {
    const char *const names[] = {"a", "b", NULL};
    leave_early(names);
    assert(strcmp(ranges, "(all(a(%s))(b(%s)))") == 0);
}
