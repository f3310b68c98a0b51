/* For the simulated driver: a call of each main family, a getter, and one mistake. */
#include "standin.h"

KERNEL_NAMED(relax, "_Z5relaxPfi")

int main(void) {
    static char host[MIB];
    void *block;
    int device;
    OK(cudaMalloc(&block, MIB));
    OK(cudaGetDevice(&device));
    OK(cudaMemcpy(block, host, MIB, cudaMemcpyHostToDevice));
    OK(cudaMemset(block, 0, MIB));
    OK(LAUNCH(relax, 0));
    OK(cudaDeviceSynchronize());
    OK(cudaFree(block));
    EXPECT(cudaErrorInvalidValue, cudaFree(block));
}
