/* The scoped forms as C++ classes, which can also be members. */
#ifndef CUDATRACE_SCOPE_CUH
#define CUDATRACE_SCOPE_CUH

#include "device.h"
#include "range.h"

namespace cudatrace {

/* Files with and without checks can be linked together: each gets its own class. */
#ifdef CUDATRACE_NO_CHECKS
inline namespace unchecked {
#else
inline namespace checked {
#endif

class device_scope {
  public:
    explicit device_scope(int device, const char *file = __builtin_FILE(),
                          int line = __builtin_LINE())
        : scope_(cudatrace_detail_enter_device(
              device, CUDATRACE_DETAIL_SITE("cudatrace::device_scope", file, line))) {}
    ~device_scope() {
        cudatrace_detail_leave_device(&scope_);
    }
    device_scope(const device_scope &) = delete;
    device_scope &operator=(const device_scope &) = delete;

  private:
    cudatrace_detail_device_scope scope_;
};

} // namespace unchecked or checked

class range_scope {
  public:
    explicit range_scope(const char *name) {
        cudatrace_range_push(name);
    }
    ~range_scope() {
        cudatrace_range_pop();
    }
    range_scope(const range_scope &) = delete;
    range_scope &operator=(const range_scope &) = delete;
};

} // namespace cudatrace

#endif
