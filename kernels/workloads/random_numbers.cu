// cuRAND's numbers on the GPU, against the same generator on the CPU.
// compares: yes
// link: -lcurand
// others: yes
// gpu: cuRAND needs a real driver
// expect calls name=curandGenerate count=2
// expect kernels launches>0
#include "compare.cuh"

#include <cudatrace/check_curand.h>

static void generate(curandGenerator_t generator, unsigned *numbers, size_t count) {
    CUDATRACE_CHECK_CURAND(curandSetPseudoRandomGeneratorSeed(generator, 2718));
    CUDATRACE_CHECK_CURAND(curandGenerate(generator, numbers, count));
    puts(cudatrace_curand_status_name(curandDestroyGenerator(generator)));
}

int main() {
    std::vector<unsigned> expected(1 << 16);
    unsigned *numbers = cudatrace_alloc_fill(unsigned, expected.size(), 0);
    curandGenerator_t on_gpu, on_cpu;
    CUDATRACE_CHECK_CURAND(curandCreateGenerator(&on_gpu, CURAND_RNG_PSEUDO_PHILOX4_32_10));
    CUDATRACE_CHECK_CURAND(curandCreateGeneratorHost(&on_cpu, CURAND_RNG_PSEUDO_PHILOX4_32_10));
    generate(on_gpu, numbers, expected.size());
    generate(on_cpu, expected.data(), expected.size());
    require(expected.front() != expected.back(), "the numbers vary");

    comparison compare;
    compare.on_device("random numbers", numbers, expected);
    cudatrace_free(numbers);
    return compare.exit_status();
}
