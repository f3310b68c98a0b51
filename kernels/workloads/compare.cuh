// Comparing a GPU's results with the CPU's.
#pragma once

#include <cudatrace/cudatrace.cuh>

#include <cmath>
#include <cstdio>
#include <vector>

CUDATRACE_REQUIRE_CUDA(12, 0);

// The checker knows these statuses. Where kernels do not run, the first is no failure.
constexpr int wrong_results = 10, unsupported = 77;

class comparison {
  public:
    template <typename T, typename U>
    void values(const char *what, const T *actual, const std::vector<U> &expected,
                double tolerance = 0) {
        size_t wrong = 0;
        for (size_t i = 0; i < expected.size(); i++)
            wrong += !(std::fabs(double(actual[i]) - double(expected[i])) <= tolerance);
        printf("%s: %zu of %zu values differ from the CPU's\n", what, wrong, expected.size());
        all_agree_ &= wrong == 0 && !expected.empty();
    }

    template <typename T, typename U>
    void on_device(const char *what, const T *device, const std::vector<U> &expected,
                   double tolerance = 0) {
        T *actual = cudatrace_download_new(T, device, expected.size());
        values(what, actual, expected, tolerance);
        free(actual);
    }

    int exit_status() const {
        return all_agree_ ? 0 : wrong_results;
    }

  private:
    bool all_agree_ = true;
};

// For what the host side alone decides, and so must hold even where kernels do not run.
inline void require(bool holds, const char *what) {
    if (!holds) {
        printf("not so: %s\n", what);
        exit(1);
    }
}

inline void skip_unless(bool is_supported, const char *reason) {
    if (!is_supported) {
        fputs(reason, stderr);
        exit(unsupported);
    }
}

inline int attribute(cudaDeviceAttr which) {
    int value = 0;
    CUDATRACE_CHECK(cudaDeviceGetAttribute(&value, which, 0));
    return value;
}

// Integers below `limit` in no obvious order. Small ones add up exactly in any type.
template <typename T> std::vector<T> scrambled(size_t count, unsigned limit, uint64_t seed = 1) {
    std::vector<T> values(count);
    for (T &value : values) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        value = T(float((seed >> 33) % limit));
    }
    return values;
}
