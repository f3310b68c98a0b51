/* Succeeds if the real runtime can use a GPU. Otherwise says why not. */
#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void) {
    cudaError_t status = cudaFree(NULL);
    if (status != cudaSuccess)
        printf("No usable GPU (%s).\n", cudaGetErrorName(status));
    return status != cudaSuccess;
}
