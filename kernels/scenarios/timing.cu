// clang-format off
// Kernels that wait on the device's own clock, so their true durations are known.
// gpu: only a kernel that runs can wait on the clock
// expect kernels name~long_kernel launches=20 gpu_ns=100e6+-2%
// expect kernels name~mid_kernel launches=1000 gpu_ns=200e6+-5%
// expect kernels name~short_kernel launches=20000 gpu_ns=400e6+-10%
// expect copies direction=host-to-device bytes=1073741824 count=16 gpu_ns>0
#include <cstdio>

__device__ void wait_for(long nanoseconds) {
  long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < nanoseconds);
}
__global__ void long_kernel() { wait_for(5000000); }
__global__ void mid_kernel() { wait_for(200000); }
__global__ void short_kernel() { wait_for(20000); }

int main() {
  const size_t bytes = 64u << 20;
  cudaStream_t stream;
  void *host, *device;
  cudaStreamCreate(&stream);
  cudaMallocHost(&host, bytes);
  cudaMalloc(&device, bytes);
  for (int i = 0; i < 16; i++) cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream);
  for (int i = 0; i < 20000; i++) {
    if (i % 1000 == 0) long_kernel<<<1, 1, 0, stream>>>();
    if (i % 20 == 0) mid_kernel<<<1, 1, 0, stream>>>();
    short_kernel<<<1, 1, 0, stream>>>();
  }
  printf("%d\n", cudaStreamSynchronize(stream));
  cudaFree(device);
  cudaFreeHost(host);
  cudaStreamDestroy(stream);
}
