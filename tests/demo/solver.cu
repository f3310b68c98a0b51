// A small solver with three mistakes that it never notices. `make demo` traces it.
#include <cstdio>
#include <vector>

const int CELLS = 1 << 18;
const size_t BYTES = CELLS * sizeof(float);

__global__ void relax(float *next, const float *grid, int cells) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i > 0 && i < cells - 1)
        next[i] = (grid[i - 1] + grid[i + 1]) / 2;
}

void choose_device() {
    int count = 0;
    cudaGetDeviceCount(&count);
    cudaSetDevice(count); // the last device is count - 1
}

void sweep(float *grid) {
    float *scratch;
    cudaMalloc(&scratch, BYTES); // never freed
    cudaMemcpy(scratch, grid, BYTES, cudaMemcpyDeviceToDevice);
    for (int i = 0; i < 500; i++) {
        relax<<<CELLS / 256, 256>>>(scratch, grid, CELLS);
        relax<<<CELLS / 256, 256>>>(grid, scratch, CELLS);
    }
}

int main() {
    choose_device();
    std::vector<float> cells(CELLS, 1);
    float *grid;
    cudaMalloc(&grid, BYTES);
    cudaMemcpy(grid, cells.data(), BYTES, cudaMemcpyHostToDevice);
    for (int i = 0; i < 7; i++)
        sweep(grid);
    cudaMemcpy(cells.data(), grid, BYTES, cudaMemcpyDeviceToHost);
    cudaFree(grid);
    std::printf("solver: the middle cell holds %g\n", cells[CELLS / 2]);
    cudaFree(grid); // freed already
}
