// The attributes against the properties, and the kernel helpers at their limits on a device.
// compares: yes
// expect kernels name~logarithms launches=1
// expect kernels name~number_threads launches=1
// expect kernels name~last_index launches=1
// expect calls name=cudaChooseDevice count=1
// expect calls name=cudaGetDeviceCount count>0
// expect calls name=cudaMemGetInfo count=1
// expect calls name=cudaDeviceReset count=1
#include "compare.cuh"

__global__ void logarithms(const uint64_t *numbers, int *results) {
    results[2 * threadIdx.x] = cudatrace_floor_log2(numbers[threadIdx.x]);
    results[2 * threadIdx.x + 1] = cudatrace_ceil_log2(numbers[threadIdx.x]);
}

__global__ void number_threads(int *counts) {
    atomicAdd(&counts[cudatrace_thread_index()], int(cudatrace_thread_count()));
}

__global__ void last_index(uint64_t *result) {
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == blockDim.x - 1) {
        result[0] = cudatrace_thread_index();
        result[1] = cudatrace::max(cudatrace_thread_count(), uint64_t(1));
    }
}

static void check_attributes(int device) {
    cudatrace::device_scope scope(device);
    require(cudatrace_get_device() == device, "the scope switched");
    cudaDeviceProp p;
    CUDATRACE_CHECK(cudaGetDeviceProperties(&p, device));
    require(cudatrace_compute_major(device) == p.major, "major");
    require(cudatrace_compute_minor(device) == p.minor, "minor");
    require(cudatrace_l2_cache_bytes(device) == p.l2CacheSize, "L2 size");
    require(cudatrace_max_texture_1d(device) == p.maxTexture1D, "texture size");
    require(cudatrace_max_texture_1d_linear(device) >= p.maxTexture1D, "linear texture size");
    require(cudatrace_shared_bytes_per_block(device) == int(p.sharedMemPerBlock), "shared memory");
    require(cudatrace_shared_bytes_per_multiprocessor(device) == int(p.sharedMemPerMultiprocessor),
            "shared memory per multiprocessor");
    require(unsigned(p.maxGridSize[0]) == CUDATRACE_MAX_GRID_SIZE, "grid size");
    cudatrace_memory_info memory = cudatrace_get_memory_info();
    require(memory.total_bytes == p.totalGlobalMem && memory.used_bytes > 0, "memory");
}

static void check_a_missing_device() {
    cudatrace_handler previous = cudatrace_set_handler(cudatrace_report_and_continue);
    require(previous == cudatrace_report_and_abort, "checks abort by default");
    require(!cudatrace_set_device(-1), "a refusal"); // expect errors call=cudaSetDevice code=101
    puts(cudatrace_runtime_status_name(cudaGetLastError()));
    cudatrace_set_handler(previous);
}

static void check_logarithms(comparison &compare) {
    std::vector<uint64_t> numbers = {0, UINT64_MAX};
    std::vector<int> expected = {-1, -1, 63, 64};
    for (int power = 0; power < 64; power++) {
        numbers.insert(numbers.end(), {uint64_t(1) << power, (uint64_t(1) << power) + 1});
        expected.insert(expected.end(), {power, power, power ? power : 1, power + 1});
    }
    uint64_t *input = cudatrace_alloc_upload(uint64_t, numbers.data(), numbers.size());
    int *results = cudatrace_alloc(int, expected.size());
    logarithms<<<1, unsigned(numbers.size())>>>(input, results);
    compare.on_device("logarithms", results, expected);
    cudatrace_free(input);
    cudatrace_free(results);
}

static void check_indices(comparison &compare) {
    const int threads = 2 * 3 * 4 * 5 * 6 * 7;
    int *counts = cudatrace_alloc_fill(int, threads, 0);
    number_threads<<<dim3(2, 3, 4), dim3(5, 6, 7)>>>(counts);
    compare.on_device("indices in three dimensions", counts, std::vector<int>(threads, threads));
    cudatrace_free(counts);

    const uint64_t many = (uint64_t(1) << 32) + 1024;
    uint64_t *result = cudatrace_alloc(uint64_t, 2);
    last_index<<<cudatrace_grid_size_for(many, 512), 512>>>(result);
    compare.on_device("indices above 32 bits", result, std::vector<uint64_t>{many - 1, many});
    cudatrace_free(result);
}

int main() {
    require(cudatrace_cuda_available() && cudatrace_print_devices(stdout), "there are devices");
    puts("headers " CUDATRACE_VERSION);
    cudaDeviceProp wanted = {};
    wanted.major = 5;
    int device = cudatrace_choose_device(&wanted);
    require(device >= 0 && device < cudatrace::min(cudatrace_device_count(), CUDATRACE_MAX_DEVICES),
            "the chosen device exists");
    check_attributes(device);
    check_a_missing_device();

    comparison compare;
    cudatrace_set_device(0);
    {
        CUDATRACE_DEVICE_SCOPE(0);
        check_logarithms(compare);
        check_indices(compare);
    }
    cudatrace_reset_device();
    return compare.exit_status();
}
