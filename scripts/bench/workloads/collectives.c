/* `collectives COUNT` prints the nanoseconds that each of so many all-reduces took on the host, on
 * a communicator of one rank. It is for the stand-in, whose NCCL launches one kernel for each. */
#include "libraries.h"

#include <time.h>

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv) {
    enum { FLOAT32 = 7, SUM = 0, TURNS = 10 };
    long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    struct nccl_id id;
    void *communicator;
    cudaStream_t stream;
    OK(count <= 0);
    OK(cudaStreamCreate(&stream));
    OK(ncclGetUniqueId(&id));
    OK(ncclCommInitRank(&communicator, 1, id, 0));
    for (int turn = 0; turn < TURNS; turn++) {
        double start = now_ns();
        for (long i = 0; i < count; i++)
            OK(ncclAllReduce(NULL, NULL, 1024, FLOAT32, SUM, communicator, stream));
        printf("%.1f\n", (now_ns() - start) / (double)count);
        OK(cudaStreamSynchronize(stream));
    }
    OK(ncclCommDestroy(communicator));
    OK(cudaStreamDestroy(stream));
    return 0;
}
