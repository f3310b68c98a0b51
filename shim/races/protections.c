#include "races/protection_table.h"

#include "gpu/capture.h"
#include "gpu/driver.h"
#include "support/keep_errno.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_PROTECTIONS = 128 };

PER_PROCESS atomic_bool protections_are_on;
PER_PROCESS struct protection protections[MOST_PROTECTIONS];
PER_PROCESS atomic_size_t protections_used;
static PER_PROCESS atomic_size_t in_use;
PER_PROCESS atomic_uint_least64_t protection_openings;
PER_PROCESS struct lock protecting;
static _Atomic(void *) own_handler; /* kept across fork, as signal actions are */

/* The holder may be this very thread, below a signal handler, or be waiting for the driver, inside
 * which this thread has faulted. Without the lock, pages are only opened. */
static bool lock_soon(void) {
    return lock_within(&protecting, locks_held ? MILLISECOND : 100 * MILLISECOND);
}

bool protections_exist(void) {
    return LOAD(in_use) > 0;
}

static struct pages pages_of(const struct protection *it) {
    return (struct pages){it->start, it->end};
}

bool protection_covers(const struct protection *it, struct pages range) {
    return it->state == PROTECTING && pages_overlap(pages_of(it), range);
}

bool protections_open_pages(uintptr_t start, uintptr_t end) {
    bool is_open = mprotect((void *)start, end - start, PROT_READ | PROT_WRITE) == 0;
    protection_openings++;
    return is_open;
}

/* At the limit on mappings, one that two protections share cannot be split. The whole block opens
 * without that. */
static void open_protection(struct pages own, struct raced_memory block) {
    if (!protections_open_pages(own.start, own.end) && errno == ENOMEM)
        protections_open_pages(PAGE_OF(block.address), block.address + block.bytes);
}

void protection_release(struct protection *it) {
    if (it->state == PROTECTING)
        open_protection(pages_of(it), it->copy.block);
    it->state = FREE;
    in_use--;
}

static void lift_with_lock(struct pages range) {
    PROTECTION_EACH (it)
        if (protection_covers(it, range))
            protection_release(it);
}

bool protections_cover(struct pages range) {
    PROTECTION_EACH (it)
        if (protection_covers(it, range))
            return true;
    return false;
}

/* The lock's holder may reuse an entry meanwhile, and mixed bounds would span foreign pages. */
static void open_without_lock(struct pages range) {
    PROTECTION_EACH (it) {
        if (!protection_covers(it, range))
            continue;
        struct pages own = pages_of(it);
        struct raced_memory block = it->copy.block;
        arch_finish_loads();
        if (it->state == PROTECTING && it->start == own.start && it->end == own.end)
            open_protection(own, block);
    }
}

void protections_lift(struct pages range) {
    if (!protections_exist() || !protections_cover(range))
        return;
    KEEP_ERRNO;
    if (lock_soon()) {
        lift_with_lock(range);
        lock_release(&protecting);
    } else {
        open_without_lock(range);
    }
}

/* The lock lets a protection that is being added appear first. */
static void lift_for_good(void) {
    if (protections_exist() && lock_soon())
        lock_release(&protecting);
    protections_lift(ALL_PAGES);
}

void protections_stop(void) {
    protections_are_on = false;
    lift_for_good();
}

void protections_note_handler(void (*handler)(int, siginfo_t *, void *)) {
    own_handler = (void *)handler;
    if (!handler)
        lift_for_good();
}

/* A program can also set the action by a raw system call. The kernel's action starts with it. */
static bool faults_come_here(void) {
    void *action[4] = {NULL};
    return syscall(SYS_rt_sigaction, SIGSEGV, NULL, action, sizeof(uint64_t)) == 0 && action[0] &&
           action[0] == own_handler;
}

void protections_lift_inherited(void) {
    KEEP_ERRNO;
    open_without_lock(ALL_PAGES);
}

/* Events. */

CUresult protection_ask(const struct protection *it) {
    CUstreamCaptureMode mode;
    CUresult status = CUDA_ERROR_INVALID_CONTEXT;
    if (!context_begin_use(it->context, &mode))
        return status;
    if (it->context->age == it->context_age)
        status = DRIVER_CALL(cuEventQuery, it->event);
    context_end_use(it->context, mode);
    return status;
}

void protections_settle(void) {
    if (!protections_exist())
        return;
    KEEP_ERRNO;
    lock_take(&protecting);
    PROTECTION_EACH (it)
        if (it->state >= GATE && protection_ask(it) != CUDA_ERROR_NOT_READY)
            protection_release(it);
    lock_release(&protecting);
}

static void drop_event(struct protection *it) {
    CUstreamCaptureMode mode;
    if (it->event && context_begin_use(it->context, &mode)) {
        if (it->context->age == it->context_age)
            DRIVER_CALL(cuEventDestroy_v2, it->event);
        context_end_use(it->context, mode);
    }
    it->event = NULL;
}

static bool record_event(struct protection *it, CUstream stream) {
    struct context *context = context_of_stream(stream);
    if (!context || context->type == CONTEXT_UNKNOWN)
        return false;
    if (it->context != context || it->context_age != context->age)
        drop_event(it);
    it->context = context;
    it->context_age = context->age;
    CUstreamCaptureMode mode = capture_relax();
    if (!it->event && context_enter(context)) {
        if (!DRIVER_OK(cuEventCreate, &it->event, CU_EVENT_DISABLE_TIMING))
            it->event = NULL;
        context_leave();
    }
    bool is_recorded = it->event && capture_forbid(stream);
    if (is_recorded) {
        is_recorded = DRIVER_OK(cuEventRecord, it->event, stream);
        capture_permit();
    }
    capture_restore(mode);
    return is_recorded;
}

/* An entry whose event follows the stream's work, or NULL. Recording waits while the stream's queue
 * is full, so no lock is held then. */
static struct protection *claim(CUstream stream) {
    struct protection *it = protections;
    lock_take(&protecting);
    while (it < protections + protections_used && it->state != FREE)
        it++;
    bool has_room = it < protections + MOST_PROTECTIONS;
    if (has_room) {
        it->state = CLAIMED;
        protections_used += it == protections + protections_used;
        in_use++;
    }
    lock_release(&protecting);
    if (has_room && record_event(it, stream))
        return it;
    if (has_room)
        protection_release(it);
    return NULL;
}

/* Adding. */

static bool has_gate(void) {
    PROTECTION_EACH (it)
        if (it->state == GATE)
            return true;
    return false;
}

void protections_add_gate(CUstream stream) {
    KEEP_ERRNO;
    protections_lift(ALL_PAGES);
    if (in_use > MOST_PROTECTIONS / 2)
        protections_settle();
    struct protection *gate = claim(stream);
    if (!gate) {
        protections_stop();
        return;
    }
    lock_take(&protecting);
    /* A stream's newest gate stands for its earlier ones. Threads share the name of their own. */
    PROTECTION_EACH (it)
        if (it->state == GATE && it->copy.access.stream == stream && it->context == gate->context &&
            it->thread == here.thread)
            protection_release(it);
    gate->copy.access.stream = stream;
    gate->thread = here.thread;
    gate->state = GATE;
    lock_release(&protecting);
}

void protections_add(const struct call *call, const struct pinned_copy *copy) {
    KEEP_ERRNO;
    const struct access *access = &copy->access;
    struct pages range = {roundup(access->address, ARCH_PAGE_SIZE),
                          PAGE_OF(access->address + access->bytes)};
    struct protection *it = range.start < range.end && !has_gate() ? claim(access->stream) : NULL;
    if (!it)
        return;
    lock_take(&protecting);
    lift_with_lock(range);
    it->start = range.start;
    it->end = range.end;
    it->is_download = copy->is_download;
    it->copy = *copy;
    it->thread = call->thread;
    it->call_ns = LOAD(call->thread->outermost.start_ns);
    it->first = (struct first_access){0};
    it->state = PROTECTING;
    if (!protections_are_on || !faults_come_here() ||
        mprotect((void *)range.start, range.end - range.start,
                 copy->is_download ? PROT_NONE : PROT_READ) != 0)
        protection_release(it);
    lock_release(&protecting);
}
