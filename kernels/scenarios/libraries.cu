// clang-format off
// cuBLAS and cuRAND allocate through a hidden runtime of their own, and have their own status codes.
// link: -lcublas -lcurand
// others: yes
// gpu: cuBLAS and cuRAND need a real driver
#include <cstdio>
#include <cublas_v2.h>
#include <curand.h>

int main() {
  const float one = 1;
  float *m;
  cublasHandle_t closed, forgotten;
  curandGenerator_t generator;
  cudaMalloc(&m, 3 * 64 * 64 * sizeof *m);
  cublasCreate(&closed);
  cublasCreate(&forgotten); // expect leaks kind=device via=cublasCreate bytes>0
  curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT);
  curandGenerateNormal(generator, m, 3, 0, 1); // expect errors name=CURAND_STATUS_LENGTH_NOT_MULTIPLE
  cublasSgemm(closed, CUBLAS_OP_N, CUBLAS_OP_N, 64, 64, 64, &one, m, 1, m, 64, &one, m + 8192, 64); // expect errors name=CUBLAS_STATUS_INVALID_VALUE
  printf("%d\n", cudaDeviceSynchronize());
  curandDestroyGenerator(generator);
  cublasDestroy(closed);
  cudaFree(m);
}
