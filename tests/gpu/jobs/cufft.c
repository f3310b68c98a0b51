#include "job.h"

#include <cufft.h>

enum { LENGTH = 4096 };

int main(int argc, char **argv) {
    static cufftComplex signal[LENGTH] = {{1, 0}, {2, 0}};
    cufftComplex *data = on_device(signal, sizeof signal);
    cufftHandle forward, inverse, lost;
    size_t work_bytes;
    OK(cufftPlan1d(&forward, LENGTH, CUFFT_C2C, 1));
    OK(cufftCreate(&inverse));
    OK(cufftMakePlan2d(inverse, 64, LENGTH / 64, CUFFT_C2C, &work_bytes));
    if (LEAKS)
        OK(cufftPlan1d(&lost, 1 << 20, CUFFT_C2C, 1)); // the leak
    OK(cufftExecC2C(forward, data, data, CUFFT_FORWARD));
    OK(cufftExecC2C(inverse, data, data, CUFFT_INVERSE));
    print_first(data);
    OK(cufftDestroy(forward));
    OK(cufftDestroy(inverse));
    OK(cudaFree(data));
}
