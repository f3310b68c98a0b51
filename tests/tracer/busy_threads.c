/* Threads that use every family of call at once. Usage: busy_threads ROUNDS
 * Each thread leaks one block and makes one failing call a round. With 0 rounds it never ends. */
#include "standin.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { THREADS = 4 };

KERNEL(step)

static long rounds;
static _Atomic(void *) handed_over;

static void capture_and_replay(cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    void *scratch;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    OK(cudaMallocAsync(&scratch, KIB, stream));
    OK(LAUNCH(step, stream));
    OK(cudaFreeAsync(scratch, stream));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaGraphExecDestroy(executable));
    OK(cudaGraphDestroy(graph));
}

static void run_round(cudaStream_t stream) {
    char host[64] = "";
    void *block, *pooled;
    cudaEvent_t event;
    int device;
    OK(cudaGetDeviceCount(&device));
    OK(cudaMalloc(&block, sizeof host));
    OK(cudaMallocAsync(&pooled, KIB, stream));
    OK(cudaEventCreate(&event));
    OK(cudaMemcpyAsync(block, host, sizeof host, cudaMemcpyDefault, stream));
    OK(cudaMemsetAsync(pooled, 0, KIB, stream));
    OK(LAUNCH(step, stream));
    OK(cudaEventRecord(event, stream));
    OK(cudaEventSynchronize(event));
    OK(cudaEventDestroy(event));
    OK(cudaFreeAsync(pooled, stream));
    EXPECT(cudaErrorInvalidValue, cudaFree((char *)block + 1));
    OK(cudaFree(atomic_exchange(&handed_over, block)));
}

static void *work(void *number) {
    cudaStream_t stream;
    void *lost;
    OK(cudaSetDevice((int)(intptr_t)number % 2));
    OK(cudaMalloc(&lost, MIB)); // mark leak
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    puts("working");
    fflush(stdout);
    for (long round = 0; rounds == 0 || round < rounds; round++) {
        run_round(stream);
        if (round % 10 == 0)
            capture_and_replay(stream);
        if (round % 4 == 0)
            sched_yield(); /* so that the threads also interleave on one processor */
    }
    OK(cudaStreamSynchronize(stream));
    OK(cudaStreamDestroy(stream));
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (intptr_t i = 1; i < THREADS; i++)
        OK(pthread_create(&threads[i], NULL, work, (void *)i));
    work(NULL);
    for (int i = 1; i < THREADS; i++)
        OK(pthread_join(threads[i], NULL));
    OK(cudaFree(handed_over));
    return 0;
}
