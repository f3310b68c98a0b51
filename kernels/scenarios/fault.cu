// clang-format off
// A kernel faults; CUDA tells the program much later, and again on every call after.
// options: blame=1
// standin: STANDIN_KERNELS=wild_write=fault
#include <cstdio>

__global__ void healthy(int *v) { v[threadIdx.x]++; }
__global__ void wild_write(int *v) { v[1L << 36] = 1; }

int main() {
  int *v;
  cudaMalloc(&v, 4096); // expect leaks kind=device bytes=4096 count=1
  for (int i = 0; i < 200; i++) healthy<<<1, 32>>>(v);
  wild_write<<<1, 1>>>(v); // expect faults code=700 kernel~wild_write certain=true
  for (int i = 0; i < 5; i++) healthy<<<1, 32>>>(v);
  printf("%d\n", cudaDeviceSynchronize());
}
