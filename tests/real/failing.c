/* Without a driver, each of these calls fails. */
#include <cuda_runtime_api.h>

#include <errno.h>
#include <stdio.h>

static void *allocate(size_t size) {
    void *block = NULL;
    printf("allocate: %d\n", cudaMalloc(&block, size));
    return block;
}

int main(void) {
    char host[64] = "";
    int version = 0;
    printf("select: %d\n", cudaSetDevice(0));
    errno = EDOM;
    void *block = allocate(4096);
    printf("errno: %d\n", errno);
    for (int i = 0; i < 3; i++)
        printf("copy: %d\n", cudaMemcpy(block, host, sizeof host, cudaMemcpyHostToDevice));
    printf("last: %d\n", cudaGetLastError());
    cudaRuntimeGetVersion(&version);
    printf("headers: %d, runtime: %d\n", CUDART_VERSION / 1000, version / 1000);
    return 0;
}
