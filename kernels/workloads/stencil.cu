// A seven-point stencil that reads a volume through a texture, and hands the result to a peer.
// compares: yes
// expect kernels name~add_neighbours launches=1
// expect calls name=cudaMalloc3D count=1
// expect calls name=cudaMallocMipmappedArray count=1
// expect calls name=cudaCreateTextureObject count=1
// expect calls name=cudaMemset3D count=1
// expect calls name=cudaMemcpy3DAsync count=1
// expect calls name=cudaMemcpyPeer count=1
// expect copies direction=host-to-device bytes=28800 count=1
#include "compare.cuh"

constexpr int width = 30, height = 20, depth = 12;

// `at` gives 0 outside the volume.
#pragma nv_exec_check_disable
template <typename Read> CUDATRACE_HOST_DEVICE static int star(Read at, int x, int y, int z) {
    return at(x, y, z) + at(x - 1, y, z) + at(x + 1, y, z) + at(x, y - 1, z) + at(x, y + 1, z) +
           at(x, y, z - 1) + at(x, y, z + 1);
}

__global__ void add_neighbours(cudaTextureObject_t volume, cudaPitchedPtr sums) {
    auto at = [=](int x, int y, int z) { return tex3D<int>(volume, x + 0.5F, y + 0.5F, z + 0.5F); };
    char *row = static_cast<char *>(sums.ptr) + (blockIdx.x * height + threadIdx.y) * sums.pitch;
    reinterpret_cast<int *>(row)[threadIdx.x] += star(at, threadIdx.x, threadIdx.y, blockIdx.x);
}

static std::vector<int> on_the_cpu(const std::vector<int> &volume) {
    auto at = [&](int x, int y, int z) {
        bool is_inside = x >= 0 && x < width && y >= 0 && y < height && z >= 0 && z < depth;
        return is_inside ? volume[(z * height + y) * width + x] : 0;
    };
    std::vector<int> sums;
    for (int i = 0; i < width * height * depth; i++)
        sums.push_back(star(at, i % width, i / width % height, i / width / height));
    return sums;
}

static cudaTextureObject_t upload_as_texture(std::vector<int> &host, cudaMipmappedArray_t levels) {
    cudaMemcpy3DParms upload = {};
    CUDATRACE_CHECK(cudaGetMipmappedArrayLevel(&upload.dstArray, levels, 0));
    upload.srcPtr = make_cudaPitchedPtr(host.data(), width * sizeof(int), width, height);
    upload.extent = make_cudaExtent(width, height, depth);
    upload.kind = cudaMemcpyHostToDevice;
    CUDATRACE_CHECK(cudaMemcpy3DAsync(&upload));

    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypeArray;
    resource.res.array.array = upload.dstArray;
    cudaTextureDesc reading = {};
    for (cudaTextureAddressMode &mode : reading.addressMode)
        mode = cudaAddressModeBorder;
    cudaTextureObject_t texture = 0;
    CUDATRACE_CHECK(cudaCreateTextureObject(&texture, &resource, &reading, nullptr));
    return texture;
}

int main() {
    std::vector<int> host = scrambled<int>(width * height * depth, 1000), actual(host.size());
    cudaMipmappedArray_t levels;
    cudaChannelFormatDesc texel = cudaCreateChannelDesc<int>();
    CUDATRACE_CHECK(
        cudaMallocMipmappedArray(&levels, &texel, make_cudaExtent(width, height, depth), 2));
    cudaTextureObject_t volume = upload_as_texture(host, levels);

    cudaPitchedPtr sums;
    cudaExtent extent = make_cudaExtent(width * sizeof(int), height, depth);
    CUDATRACE_CHECK(cudaMalloc3D(&sums, extent));
    CUDATRACE_CHECK(cudaMemset3D(sums, 0, extent));
    add_neighbours<<<depth, dim3(width, height)>>>(volume, sums);
    CUDATRACE_CHECK_LAST_SYNC("adding neighbours");

    // With one device, it is its own peer.
    const int peer = cudatrace_device_count() - 1;
    const size_t bytes = sums.pitch * height * depth;
    {
        CUDATRACE_DEVICE_SCOPE(peer);
        char *copy = cudatrace_alloc(char, bytes);
        CUDATRACE_CHECK(cudaMemcpyPeer(copy, peer, sums.ptr, 0, bytes));
        cudatrace_synchronize();
        CUDATRACE_CHECK(cudaMemcpy2D(actual.data(), extent.width, copy, sums.pitch, extent.width,
                                     height * depth, cudaMemcpyDeviceToHost));
        cudatrace_free(copy);
    }
    CUDATRACE_CHECK(cudaDestroyTextureObject(volume));
    CUDATRACE_CHECK(cudaFreeMipmappedArray(levels));
    cudatrace_free(sums.ptr);

    comparison compare;
    compare.values("sums", actual.data(), on_the_cpu(host));
    return compare.exit_status();
}
