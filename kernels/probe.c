/* Tells the checker about device 0: a description, its architecture, and the bytes that several
 * processes can share. */
#include <cudatrace/attributes.h>
#include <cudatrace/print_devices.h>

int main(void) {
    if (!cudatrace_cuda_available()) {
        cudatrace_print_devices(stdout);
        return 1;
    }
    struct cudaDeviceProp properties;
    int driver = 0, mode = 0;
    CUDATRACE_CHECK(cudaGetDeviceProperties(&properties, 0));
    CUDATRACE_CHECK(cudaDriverGetVersion(&driver));
    CUDATRACE_CHECK(cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, 0));
    unsigned long long free_bytes = cudatrace_get_memory_info().free_bytes;
    printf("%s, driver for CUDA %d.%d, toolkit %d.%d\n", properties.name, driver / 1000,
           driver % 1000 / 10, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    printf("sm_%d\n", cudatrace_sm_architecture(0));
    printf("%llu\n", mode == cudaComputeModeDefault ? free_bytes : 0);
    return 0;
}
