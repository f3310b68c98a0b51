// Without a driver, both the allocation and the launch fail.
#include <cstdio>

__global__ void fill(float *values) {
    values[threadIdx.x] = 1;
}

int main() {
    float *values = nullptr;
    std::printf("allocate: %d\n", cudaMalloc(&values, 32 * sizeof *values));
    fill<<<1, 32>>>(values);
    std::printf("launch: %d\n", cudaGetLastError());
}
