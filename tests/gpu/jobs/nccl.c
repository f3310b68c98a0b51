/* One rank, with a communicator that blocks and one that does not. */
#include "job.h"

#include <nccl.h>

static void finish(ncclComm_t communicator, ncclResult_t status) {
    while (status == ncclInProgress)
        OK(ncclCommGetAsyncError(communicator, &status));
    OK(status);
}

int main(int argc, char **argv) {
    const float values[256] = {3};
    float *input = on_device(values, sizeof values), *output = on_device(values, sizeof values);
    ncclComm_t blocking, eager, lost;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclUniqueId id;
    OK(ncclGetUniqueId(&id));
    OK(ncclCommInitRank(&blocking, 1, id, 0));
    config.blocking = 0;
    OK(ncclGetUniqueId(&id));
    ncclResult_t status = ncclCommInitRankConfig(&eager, 1, id, 0, &config);
    finish(eager, status);
    if (LEAKS)
        OK(ncclCommInitAll(&lost, 1, NULL)); // the leak
    OK(ncclAllReduce(input, output, 256, ncclFloat, ncclSum, blocking, 0));
    print_first(output);
    finish(eager, ncclCommFinalize(eager));
    OK(ncclCommDestroy(eager));
    OK(ncclCommDestroy(blocking));
    OK(cudaFree(input));
    OK(cudaFree(output));
}
