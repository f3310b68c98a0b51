/* What one thread sees of a record while another changes it. */
#include "unit.h"

#include "base/clock.h"
#include "base/heap.h"
#include "gpu/driver.h"
#include "record/threads.h"
#include "streams/query.h"

#include <signal.h>
#include <sys/mman.h>

static char *pages;
static struct thread *caller;

/* ThreadSanitizer holds a lock during the load that faults, so these stores must pass it by. */
__attribute__((no_sanitize("thread"))) static void begin_next_call(int number) {
    (void)number;
    mprotect(pages, ARCH_PAGE_SIZE, PROT_READ | PROT_WRITE);
    *(int64_t *)&caller->outermost.start_ns = 2;
    *(const struct function **)&caller->outermost.function = &functions[2];
    *(uintptr_t *)&caller->outermost.return_address = 2;
}

/* A closed page ends just before the call's start, so the reader faults once it has read that. */
TEST(a_new_call_never_gets_the_start_of_an_old_one) {
    pages = pages_alloc(2 * ARCH_PAGE_SIZE);
    caller = (void *)(pages + ARCH_PAGE_SIZE - offsetof(struct thread, outermost.start_ns));
    caller->outermost.start_ns = 1;
    caller->outermost.function = &functions[1];
    assert_null(thread_call(caller).function);

    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = begin_next_call}, NULL);
    mprotect(pages, ARCH_PAGE_SIZE, PROT_NONE);
    struct call_under_way call = thread_call(caller);
    assert_ptr_equal(call.function, &functions[2]);
    assert_int_equal(call.return_address, 2);
    assert_int_equal(call.start_ns, 2);
}

enum { TURNS = 200000 };

static atomic_bool is_over;
static atomic_int mistakes;
static struct stream_history *stream;
static atomic_int_least64_t unfinished_at_ns[TURNS + 1];

static void launch(void) {
    history_add_launch(stream, "kernel", "kernel", NULL, NULL, clock_ns());
}

static void finish_launches(void) {
    for (size_t number = 1; number <= TURNS; number++) {
        launch();
        unfinished_at_ns[number] = clock_ns();
        history_finish(history_now(stream));
    }
    is_over = true;
}

static void finish_or_watch(size_t number) {
    if (number == 0)
        finish_launches();
    while (!is_over) {
        uint64_t finished = stream->finished[LAUNCHES];
        int64_t progress_ns = stream->progress_ns;
        mistakes += progress_ns < unfinished_at_ns[finished];
    }
}

TEST(a_streams_progress_never_seems_older_than_it_is) {
    stream = history_at((struct stream_key){.stream = (CUstream)0x100});
    in_threads(2, finish_or_watch);
    assert_int_equal(mistakes, 0);
    assert_int_equal(stream->finished[LAUNCHES], TURNS);
}

/* A driver whose streams are all idle. The program may act during the query's first call of it. */
static bool replaces_stream;

static CUresult succeed(void) {
    if (replaces_stream) {
        history_close(stream);
        stream->is_open = true;
    }
    replaces_stream = false;
    return CUDA_SUCCESS;
}

static CUresult deny_capture(CUstream asked, CUstreamCaptureStatus *status) {
    (void)asked;
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

void *driver_look_up(_Atomic(void *) *cache, const char *symbol) {
    (void)cache;
    return same_text(symbol, "cuStreamIsCapturing") ? (void *)deny_capture : (void *)succeed;
}

TEST(the_next_stream_with_a_handle_does_not_answer_for_the_last) {
    stream = history_at((struct stream_key){.stream = (CUstream)0x100});
    stream->context = context_opened((CUcontext)0x200, 0, CONTEXT_CREATED);
    stream->is_open = true;
    launch();
    assert_int_equal(stream_query(stream), STREAM_IS_IDLE);
    assert_int_equal(stream->finished[LAUNCHES], 1);

    launch();
    replaces_stream = true;
    assert_int_equal(stream_query(stream), STREAM_IS_UNKNOWN);
    assert_int_equal(stream->finished[LAUNCHES], 1);
}
