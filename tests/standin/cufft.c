/* A little of cuFFT. A plan is a number from 0, and holds a work area. It computes nothing. */
#include "libraries.h"

#include <stdbool.h>

enum { INVALID_PLAN = 1, ALLOC_FAILED = 2, EXEC_FAILED = 6, INVALID_SIZE = 8, MOST_PLANS = 64 };

static struct plan {
    bool is_used;
    void *work_area;
} plans[MOST_PLANS];

KERNEL(simulated_fft)

static bool exists(int plan) {
    return plan >= 0 && plan < MOST_PLANS && plans[plan].is_used;
}

int cufftCreate(int *plan) {
    for (*plan = 0; exists(*plan);)
        ++*plan;
    if (*plan == MOST_PLANS)
        return ALLOC_FAILED;
    plans[*plan] = (struct plan){.is_used = true};
    return 0;
}

int cufftMakePlan1d(int plan, int length, int type, int batch, size_t *work_bytes) {
    if (!exists(plan))
        return INVALID_PLAN;
    if (length < 1 || batch < 1)
        return INVALID_SIZE;
    *work_bytes = (size_t)length * (size_t)batch * 2 * sizeof(float);
    return cudaMalloc(&plans[plan].work_area, *work_bytes) == cudaSuccess ? 0 : ALLOC_FAILED;
}

int cufftPlan1d(int *plan, int length, int type, int batch) {
    size_t work_bytes;
    int status = cufftCreate(plan);
    if (status == 0 && (status = cufftMakePlan1d(*plan, length, type, batch, &work_bytes)) != 0)
        cufftDestroy(*plan);
    return status;
}

int cufftExecC2C(int plan, void *input, void *output, int direction) {
    if (!exists(plan))
        return INVALID_PLAN;
    return LAUNCH(simulated_fft, 0) == cudaSuccess ? 0 : EXEC_FAILED;
}

int cufftDestroy(int plan) {
    if (!exists(plan))
        return INVALID_PLAN;
    cudaFree(plans[plan].work_area);
    plans[plan].is_used = false;
    return 0;
}
