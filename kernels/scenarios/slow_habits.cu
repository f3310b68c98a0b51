// clang-format off
// Correct, and slow in four common ways.
// standin: STANDIN_CALLS=cuMemAlloc=1ms,cuMemcpyHtoD=10us,cuCtxSynchronize=10us,cuMemcpyHtoDAsync=10ms
#include <cstdio>
#include <vector>

__global__ void bump(char *v) { v[threadIdx.x]++; }

int main() {
  const size_t bytes = 32u << 20;
  std::vector<char> pageable(bytes);
  cudaStream_t stream;
  char *data, *scratch;
  cudaStreamCreate(&stream);
  cudaMalloc(&data, bytes);
  for (int i = 0; i < 40; i++)
    cudaMemcpyAsync(data, pageable.data(), bytes, cudaMemcpyHostToDevice, stream); // expect findings rule=pageable-copy count=40
  for (int i = 0; i < 300; i++) {
    cudaMalloc(&scratch, 8u << 20); // expect findings rule=allocation-in-loop count=300
    bump<<<1, 32, 0, stream>>>(scratch);
    cudaFree(scratch);
  }
  for (int i = 0; i < 20000; i++)
    cudaMemcpy(data + 4 * i, &pageable[4 * i], 4, cudaMemcpyHostToDevice); // expect findings rule=tiny-copies count=20000
  for (int i = 0; i < 20000; i++) {
    bump<<<1, 32, 0, stream>>>(data);
    cudaDeviceSynchronize(); // expect findings rule=sync-per-launch count=20000
  }
  printf("%d\n", cudaFree(data));
  cudaStreamDestroy(stream);
}
