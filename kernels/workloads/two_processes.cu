// Two processes each negate the other's vector. What a process borrows is not its own memory.
// compares: yes
// expect kernels name~negate launches=1
// expect calls name=cudaIpcGetMemHandle count=1
// expect calls name=cudaIpcOpenMemHandle count=1
// expect calls name=cudaIpcCloseMemHandle count=1
// expect devices index=0 peak_bytes=4194304
#include "compare.cuh"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

__global__ void negate(int *values) {
    values[cudatrace_thread_index()] *= -1;
}

template <typename T> static T exchange(int partner, T mine) {
    T theirs;
    require(send(partner, &mine, sizeof mine, MSG_NOSIGNAL) == sizeof mine &&
                recv(partner, &theirs, sizeof theirs, MSG_WAITALL) == sizeof theirs,
            "the other process answers");
    return theirs;
}

static int work_with(int partner) {
    skip_unless(attribute(cudaDevAttrComputeMode) == cudaComputeModeDefault,
                "the device takes one process at a time");
    std::vector<int> expected = scrambled<int>(1 << 20, 1000);
    int *mine = cudatrace_alloc_upload(int, expected.data(), expected.size());
    for (int &value : expected)
        value = -value;

    cudaIpcMemHandle_t handle;
    void *theirs;
    CUDATRACE_CHECK(cudaIpcGetMemHandle(&handle, mine));
    CUDATRACE_CHECK(
        cudaIpcOpenMemHandle(&theirs, exchange(partner, handle), cudaIpcMemLazyEnablePeerAccess));
    negate<<<cudatrace_grid_size(expected.size()), CUDATRACE_BLOCK_SIZE>>>((int *)theirs);
    CUDATRACE_CHECK_LAST_SYNC("negating");
    CUDATRACE_CHECK(cudaIpcCloseMemHandle(theirs));
    exchange(partner, true); // both are done

    comparison compare;
    compare.on_device("the negated vector", mine, expected);
    cudatrace_free(mine);
    return compare.exit_status();
}

int main(int argc, char **argv) {
    if (argc > 1)
        return work_with(STDIN_FILENO);

    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "there is a socket");
    if (fork() == 0) {
        // The checker wants one report, and the same output in the same order every time.
        unsetenv("LD_PRELOAD");
        dup2(ends[1], STDIN_FILENO);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        execl(argv[0], argv[0], "partner", nullptr);
        _exit(1);
    }
    close(ends[1]);
    int status = work_with(ends[0]), partner_status = 0;
    require(wait(&partner_status) > 0 && WIFEXITED(partner_status), "the other process ends");
    return status ? status : WEXITSTATUS(partner_status);
}
