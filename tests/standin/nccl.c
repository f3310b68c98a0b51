/* A little of NCCL. A communicator holds 6 MiB of device memory, and no data moves.
 *
 * With STANDIN_NCCL_FOLDER, the ranks meet in a file there. A call then returns at once, and its
 * kernel runs until every rank's kernel for that call has begun. Without it, each rank is alone.
 *
 * With STANDIN_NCCL_POLLS=N, a communicator that does not block launches a call's kernel only at
 * the Nth ncclCommGetAsyncError after it. STANDIN_NCCL_FAILURE is a status that the polls give once
 * there has been a call. */
#include "libraries.h"
#include "private_table.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { UNHANDLED_CUDA_ERROR = 1, INVALID_ARGUMENT = 4, IN_PROGRESS = 7, NO_COLOUR = -1 };
enum { MOST_RANKS = 64, MOST_COLLECTIVES = 4096, MOST_TRANSFERS = 16, MOST_IN_GROUP = 256 };

KERNEL(ncclDevKernel_Generic)
KERNEL(for_another_gpu)

struct meeting {
    _Atomic int64_t signature, done_at;
    atomic_int arrived;
};

struct board {
    struct meeting joining, collectives[MOST_COLLECTIVES];
    struct meeting transfers[MOST_RANKS][MOST_RANKS][MOST_TRANSFERS];
    struct choice {
        int colour, key;
    } choices[MOST_COLLECTIVES][MOST_RANKS];
};

struct communicator {
    struct board *board; /* NULL for a rank that is alone */
    uint64_t name;
    int size, rank, collectives, sent[MOST_RANKS], received[MOST_RANKS];
    void *memory;
    _Atomic int64_t aborted_at;
    /* Of a split that does not block. */
    void **awaited_output, *child;
    bool is_nonblocking, was_used;
    struct batch *delayed;
    int polls_left;
};

struct request {
    struct communicator *communicator;
    struct meeting *meeting;
    int64_t signature;
    int parties;
    cudaStream_t stream;
    const struct batch *after; /* the stream's previous one */
};

/* The calls of one group, which run at the same time. Batches are never freed. */
struct batch {
    const struct batch *older;
    int count;
    struct request requests[];
};

static _Thread_local struct {
    int depth, count;
    struct request requests[MOST_IN_GROUP];
} group;

static _Atomic(const struct batch *) newest_batch;

static int setting(const char *name) {
    const char *value = getenv(name);
    return value ? (int)strtol(value, NULL, 10) : 0;
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* A rank that disagrees is never counted. */
static void arrive(struct meeting *meeting, int64_t signature, int parties) {
    int64_t first = 0;
    if ((atomic_compare_exchange_strong(&meeting->signature, &first, signature) ||
         first == signature) &&
        ++meeting->arrived == parties)
        meeting->done_at = now();
}

static void await(const struct meeting *meeting) {
    while (!meeting->done_at)
        usleep(2000);
}

static struct board *open_board(uint64_t name) {
    const char *folder = getenv("STANDIN_NCCL_FOLDER");
    char path[4096];
    if (!folder)
        return NULL;
    snprintf(path, sizeof path, "%s/%lx", folder, name);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    OK(ftruncate(file, sizeof(struct board)));
    struct board *board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    OK(board == MAP_FAILED);
    close(file);
    return board;
}

/* On a thread of its own, the real one allocates, and tries kernels that may not suit the GPU. */
static void *prepare(void *memory) {
    struct cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, for_another_gpu);
    return ncclMemAlloc(memory, 6 * MIB) == 0 ? memory : NULL;
}

static int make(void **output, uint64_t name, int size, int rank, bool waits) {
    struct communicator *made = calloc(1, sizeof *made);
    pthread_t thread;
    void *prepared = NULL;
    if (made && pthread_create(&thread, NULL, prepare, (void *)&made->memory) == 0)
        pthread_join(thread, &prepared);
    if (!prepared || size > MOST_RANKS) {
        free(made);
        return UNHANDLED_CUDA_ERROR;
    }
    made->board = open_board(name);
    made->name = name;
    made->size = size;
    made->rank = rank;
    *output = made;
    if (made->board)
        arrive(&made->board->joining, 1, size);
    if (made->board && waits && group.depth == 0)
        await(&made->board->joining);
    return 0;
}

int ncclGetVersion(int *version) {
    *version = 22809;
    return 0;
}

/* Tests that need several ids change its first eight bytes. */
int ncclGetUniqueId(struct nccl_id *id) {
    for (size_t i = 0; i < sizeof id->bytes; i++)
        id->bytes[i] = (char)i;
    return 0;
}

static int join(void **output, int count, const struct nccl_id *id, int rank, bool waits) {
    struct nccl_id expected;
    uint64_t name;
    ncclGetUniqueId(&expected);
    memcpy(&name, id, sizeof name);
    memcpy(&expected, id, sizeof name);
    bool is_valid = rank >= 0 && rank < count && memcmp(id, &expected, sizeof *id) == 0;
    return is_valid ? make(output, name, count, rank, waits) : INVALID_ARGUMENT;
}

int ncclCommInitRank(void **communicator, int count, struct nccl_id id, int rank) {
    return join(communicator, count, &id, rank, true);
}

int ncclCommInitRankConfig(void **communicator, int count, struct nccl_id id, int rank,
                           struct nccl_config *config) {
    bool waits = !config || config->blocking;
    int status = join(communicator, count, &id, rank, waits);
    if (status != 0 || waits)
        return status;
    ((struct communicator *)*communicator)->is_nonblocking = true;
    return IN_PROGRESS;
}

int ncclCommInitRankScalable(void **communicator, int count, int rank, int id_count,
                             struct nccl_id *ids, struct nccl_config *config) {
    return ids && id_count > 0 ? join(communicator, count, ids, rank, true) : INVALID_ARGUMENT;
}

int ncclCommShrink(void *parent, int *excluded, int excluded_count, void **communicator,
                   struct nccl_config *config, int flags) {
    const struct communicator *own = parent;
    int size = own->size - excluded_count, rank = own->rank;
    for (int i = 0; i < excluded_count; i++)
        rank -= excluded[i] < own->rank;
    return make(communicator, ~own->name * 8191 + (unsigned)size, size, rank, true);
}

int ncclCommGrow(void *parent, int count, const struct nccl_id *id, int rank, void **communicator,
                 struct nccl_config *config) {
    const struct communicator *own = parent;
    return make(communicator, UINT64_MAX - (unsigned)count, count, own ? own->rank : rank, true);
}

int ncclCommInitAll(void **communicators, int count, const int *devices) {
    int status = 0;
    uint64_t name = (uint64_t)now();
    for (int i = 0; i < count && status == 0; i++)
        status = make(&communicators[i], name, count, i, false);
    return status;
}

static struct meeting *next_collective(struct communicator *own) {
    OK(own->collectives == MOST_COLLECTIVES);
    return &own->board->collectives[own->collectives++];
}

int ncclCommSplit(void *parent, int colour, int key, void **communicator,
                  struct nccl_config *config) {
    struct communicator *own = parent;
    int size = 0, rank = 0;
    *communicator = NULL;
    if (!own->board)
        return colour == NO_COLOUR ? 0 : make(communicator, 0, 1, 0, false);
    struct meeting *meeting = next_collective(own);
    struct choice *choices = own->board->choices[own->collectives - 1];
    choices[own->rank] = (struct choice){colour, key};
    arrive(meeting, 1, own->size);
    await(meeting);
    for (int i = 0; i < own->size; i++) {
        size += choices[i].colour == colour;
        rank += choices[i].colour == colour &&
                (choices[i].key < key || (choices[i].key == key && i < own->rank));
    }
    uint64_t name = (own->name * 8191 + (unsigned)own->collectives) * 8191 + (unsigned)colour;
    if (colour == NO_COLOUR)
        return 0;
    if (!config || config->blocking)
        return make(communicator, name, size, rank, true);
    own->awaited_output = communicator;
    int status = make(&own->child, name, size, rank, false);
    return status == 0 ? IN_PROGRESS : status;
}

int ncclCommCount(void *communicator, int *count) {
    *count = ((struct communicator *)communicator)->size;
    return 0;
}

int ncclCommUserRank(void *communicator, int *rank) {
    *rank = ((struct communicator *)communicator)->rank;
    return 0;
}

static bool is_over(const struct request *request) {
    return !request->meeting || request->meeting->done_at || request->communicator->aborted_at;
}

static bool may_begin(const struct request *request) {
    for (int i = 0; request->after && i < request->after->count; i++)
        if (request->after->requests[i].stream == request->stream &&
            !is_over(&request->after->requests[i]))
            return false;
    return true;
}

static void *arrive_in_turn(void *argument) {
    const struct request *request = argument;
    while (!may_begin(request))
        usleep(2000);
    arrive(request->meeting, request->signature, request->parties);
    return NULL;
}

static const struct batch *newest_on(cudaStream_t stream) {
    for (const struct batch *batch = newest_batch; batch; batch = batch->older)
        for (int i = 0; i < batch->count; i++)
            if (batch->requests[i].stream == stream && batch->requests[i].meeting)
                return batch;
    return NULL;
}

/* A kernel meets the others only once its stream's earlier NCCL kernels are over. */
static void queue_up(struct request *request) {
    sigset_t all, before;
    pthread_t thread;
    request->after = newest_on(request->stream);
    if (may_begin(request)) {
        arrive_in_turn(request);
        return;
    }
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    OK(pthread_create(&thread, NULL, arrive_in_turn, request) || pthread_detach(thread));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static int launch(struct batch *batch) {
    int status = 0;
    for (struct request *each = batch->requests; each < batch->requests + batch->count; each++) {
        struct gate_times times = {0};
        each->communicator->was_used = true;
        if (each->meeting) {
            queue_up(each);
            times = (struct gate_times){&each->meeting->done_at, &each->communicator->aborted_at};
        }
        if (cudaLaunchKernel(ncclDevKernel_Generic, (dim3){1, 1, 1}, (dim3){32, 1, 1},
                             each->meeting ? (void *[]){&times} : NULL, 0, each->stream))
            status = UNHANDLED_CUDA_ERROR;
    }
    batch->older = newest_batch;
    while (!atomic_compare_exchange_weak(&newest_batch, &batch->older, batch)) {
    }
    return status;
}

static int end_batch(void) {
    size_t size = (size_t)group.count * sizeof *group.requests;
    if (group.count == 0)
        return 0;
    struct communicator *first = group.requests[0].communicator;
    struct batch *batch = calloc(1, sizeof *batch + size);
    OK(!batch);
    memcpy(batch->requests, group.requests, size);
    batch->count = group.count;
    group.count = 0;
    first->polls_left = first->is_nonblocking ? setting("STANDIN_NCCL_POLLS") : 0;
    if (!first->polls_left)
        return launch(batch);
    first->delayed = batch;
    return IN_PROGRESS;
}

static int submit(struct request request) {
    OK(group.count == MOST_IN_GROUP);
    group.requests[group.count++] = request;
    return group.depth == 0 ? end_batch() : 0;
}

int ncclCommGetAsyncError(void *communicator, int *status) {
    struct communicator *own = communicator;
    if (own->awaited_output)
        *own->awaited_output = own->child;
    own->awaited_output = NULL;
    if (own->polls_left)
        *status = --own->polls_left ? IN_PROGRESS : launch(own->delayed);
    else
        *status = own->was_used ? setting("STANDIN_NCCL_FAILURE") : 0;
    return 0;
}

/* A graph's launches meet nobody. */
static bool meets_others(const struct communicator *own, cudaStream_t stream) {
    enum cudaStreamCaptureStatus status;
    return own->board && cudaStreamIsCapturing(stream, &status) == cudaSuccess &&
           status == cudaStreamCaptureStatusNone;
}

static int collective(void *communicator, cudaStream_t stream, int kind, size_t count, int root) {
    struct communicator *own = communicator;
    if (!own || (own->board && root >= own->size))
        return INVALID_ARGUMENT;
    return submit((struct request){own, meets_others(own, stream) ? next_collective(own) : NULL,
                                   ((int64_t)count * MOST_RANKS + root) * 16 + kind, own->size,
                                   .stream = stream});
}

#define DEFINE(name, kind, root, ...)                                                        \
    int name(const void *input, void *output, size_t count, __VA_ARGS__, void *communicator, \
             cudaStream_t stream) {                                                          \
        return collective(communicator, stream, kind, count, root);                          \
    }                                                                                        \
    int name##Config(const void *input, void *output, size_t count, __VA_ARGS__,             \
                     void *communicator, cudaStream_t stream, const void *config) {          \
        return collective(communicator, stream, kind, count, root);                          \
    }
NCCL_COLLECTIVES(DEFINE)

/* As the real one may, it goes through the exported symbol. */
int ncclBcast(void *buffer, size_t count, int type, int root, void *communicator,
              cudaStream_t stream) {
    __typeof__(ncclBroadcast) *exported = dlsym(RTLD_DEFAULT, "ncclBroadcast");
    return (exported ? exported : ncclBroadcast)(buffer, buffer, count, type, root, communicator,
                                                 stream);
}

static int transfer(struct communicator *own, cudaStream_t stream, size_t count, int peer,
                    bool sends) {
    struct meeting *meeting = NULL;
    if (!own || peer < 0 || peer >= own->size)
        return INVALID_ARGUMENT;
    if (meets_others(own, stream)) {
        int number = sends ? own->sent[peer]++ : own->received[peer]++;
        OK(number == MOST_TRANSFERS);
        meeting =
            &own->board->transfers[sends ? own->rank : peer][sends ? peer : own->rank][number];
    }
    return submit((struct request){own, meeting, (int64_t)count + 1, 2, .stream = stream});
}

int ncclSend(const void *buffer, size_t count, int type, int peer, void *communicator,
             cudaStream_t stream) {
    return transfer(communicator, stream, count, peer, true);
}

int ncclRecv(void *buffer, size_t count, int type, int peer, void *communicator,
             cudaStream_t stream) {
    return transfer(communicator, stream, count, peer, false);
}

/* One-sided calls launch no kernel, and meet nobody. */
int ncclSignal(int peer, int index, int context, unsigned flags, void *communicator,
               cudaStream_t stream) {
    const struct communicator *own = communicator;
    return own && peer >= 0 && peer < own->size ? 0 : INVALID_ARGUMENT;
}

int ncclPutSignal(const void *buffer, size_t count, int type, int peer, void *window, size_t offset,
                  int index, int context, unsigned flags, void *communicator, cudaStream_t stream) {
    return ncclSignal(peer, index, context, flags, communicator, stream);
}

int ncclWaitSignal(int count, void *signals, void *communicator, cudaStream_t stream) {
    return communicator ? 0 : INVALID_ARGUMENT;
}

int ncclGroupStart(void) {
    group.depth++;
    return 0;
}

int ncclGroupEnd(void) {
    return --group.depth > 0 ? 0 : end_batch();
}

/* The record stays, since its kernels' gates point into it. */
int ncclCommDestroy(void *communicator) {
    return communicator ? ncclMemFree(((struct communicator *)communicator)->memory) : 0;
}

int ncclCommAbort(void *communicator) {
    if (communicator)
        ((struct communicator *)communicator)->aborted_at = now();
    return ncclCommDestroy(communicator);
}

int ncclMemAlloc(void **buffer, size_t bytes) {
    return cudaMalloc(buffer, bytes) == cudaSuccess ? 0 : UNHANDLED_CUDA_ERROR;
}

int ncclMemFree(void *buffer) {
    return cudaFree(buffer) == cudaSuccess ? 0 : UNHANDLED_CUDA_ERROR;
}
