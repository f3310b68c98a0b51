/* Causes that lie outside the failing call: in another context, the build, a fork or an earlier
 * call. */
#include "failures/diagnosis.h"
#include "gpu/driver.h"
#include "gpu/images.h"
#include "record/virtual_memory.h"
#include "support/process.h"

PRINTF_LIKE(4)
static void conclude(struct failure *failure, enum error_cause cause, struct earlier_call earlier,
                     const char *format, ...) {
    ledger_lock();
    struct diagnosis *diagnosis = failure_begin_diagnosis(failure, false);
    if (diagnosis) {
        diagnosis->cause = cause;
        diagnosis->earlier = earlier;
        FORMAT_INTO(diagnosis->explanation, EXPLANATION_SIZE, format);
    }
    ledger_unlock();
}

static const struct earlier_call NO_EARLIER_CALL;

bool diagnose_fork(struct failure *failure, int status) {
    if (status != CUDA_ERROR_NOT_INITIALIZED || !process.forked_from_cuda)
        return false;
    conclude(failure, CAUSE_FORK_AFTER_INIT, NO_EARLIER_CALL,
             "This process was forked after its parent had started CUDA, so it cannot use CUDA. "
             "Fork before the first CUDA call, or start a new program: in Python, use the start "
             "method \"spawn\".");
    return true;
}

/* A green context shares all its parent's objects except events. */
static const struct context *scope_of(enum kind kind, const struct context *context) {
    return context->parent && kind != KIND_EVENT ? context->parent : context;
}

static bool blame_if_foreign(struct failure *failure, enum kind kind, uintptr_t handle,
                             const char *what, const struct context *used, const char *where) {
    struct block made;
    if (!used || !ledger_find(kind, handle, &made) || !made.context ||
        scope_of(kind, made.context) == scope_of(kind, used))
        return false;
    conclude(failure, CAUSE_WRONG_CONTEXT,
             (struct earlier_call){RELATED_MADE, made.group->source.stack},
             "The %s belongs to context %p on device %d, but %s context %p on device %d.", what,
             (void *)((const struct context *)made.context)->handle, context_device(made.context),
             where, (void *)used->handle, context_device(used));
    return true;
}

bool diagnose_context(struct failure *failure, int status, struct handles handles) {
    if (status != CUDA_ERROR_INVALID_HANDLE && status != CUDA_ERROR_INVALID_CONTEXT)
        return false;
    /* Ask the ledger, since the driver may crash on a stream that has been destroyed. */
    struct block stream = {.context = context_current()};
    bool is_default = stream_is_default(handles.stream);
    if (!is_default && !ledger_find(KIND_STREAM, (uintptr_t)handles.stream, &stream))
        return false;
    const char *where = is_default ? "is used in" : "the stream belongs to";
    CUmodule module = NULL;
    if (handles.function)
        DRIVER_CALL(cuFuncGetModule, &module, handles.function);
    return blame_if_foreign(failure, KIND_EVENT, (uintptr_t)handles.event, "event", stream.context,
                            where) ||
           blame_if_foreign(failure, KIND_MODULE, (uintptr_t)module, "kernel's module",
                            stream.context, where) ||
           (!handles.event && blame_if_foreign(failure, KIND_STREAM, (uintptr_t)handles.stream,
                                               "stream", context_current(), "is used in"));
}

/* The runtime asks for a kernel in one call, and reports its absence in the next. */
static THREAD_LOCAL const void *last_refused_image;

void diagnosis_note_image(const void *image, int status) {
    bool stays = image && module_at((uintptr_t)image);
    last_refused_image = status == CUDA_ERROR_NO_BINARY_FOR_GPU && stays ? image : NULL;
}

bool diagnose_architecture(struct failure *failure, int status, const void *image) {
    if (status != CUDA_ERROR_NO_BINARY_FOR_GPU && status != CUDA_ERROR_INVALID_PTX)
        return false;
    int device = context_device(context_current());
    int gpu = 10 * device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
              device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    struct image_targets built = image_targets(image ? image : last_refused_image);
    if (!image)
        last_refused_image = NULL;
    if (gpu == 0 || (status == CUDA_ERROR_INVALID_PTX && built.oldest <= gpu))
        return false;
    conclude(failure, CAUSE_WRONG_ARCHITECTURE, NO_EARLIER_CALL,
             "The code was built for %s, but device %d is sm_%d. Build it with -arch=sm_%d, or add "
             "-gencode arch=compute_%d,code=sm_%d.",
             built.oldest ? built.text : "other GPUs", device, gpu, gpu, gpu, gpu);
    return true;
}

DETAIL_TABLE(done_actions, "mappings and peers");

struct done_action {
    struct one_time_action action;
    _Atomic(const struct stack *) stack;
};

void diagnosis_note_action(const struct call *call, struct one_time_action action) {
    struct done_action *done =
        call->recorded ? intern(&done_actions, &action, sizeof action, sizeof *done) : NULL;
    if (done)
        done->stack = call_detail_stack(call);
}

bool diagnose_repeat(struct failure *failure, int status, struct one_time_action action) {
    const struct done_action *done = intern_find(&done_actions, &action, sizeof action);
    enum related_role role = status == CUDA_ERROR_ALREADY_MAPPED ? RELATED_MAPPED : RELATED_ENABLED;
    if (!done ||
        (status != CUDA_ERROR_ALREADY_MAPPED && status != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED))
        return false;
    conclude(failure, NO_CAUSE, (struct earlier_call){role, done->stack},
             "An earlier call has already %s this.", related_role_name(role));
    return true;
}

bool diagnose_overlap(struct failure *failure, int status, struct byte_range range) {
    struct block block;
    const struct stack *mapped_at;
    if (status == CUDA_ERROR_INVALID_VALUE && range.side == SIDE_DEVICE &&
        virtual_find_mapping(range.address, range.bytes, &mapped_at)) {
        conclude(failure, NO_CAUSE, (struct earlier_call){RELATED_MAPPED, mapped_at},
                 "Part of this range is already mapped.");
        return true;
    }
    if (status != CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED ||
        !ledger_find_overlapping(KIND_REGISTERED, range.address, range.bytes, &block))
        return false;
    conclude(failure, NO_CAUSE,
             (struct earlier_call){RELATED_REGISTERED, block.group->source.stack},
             "The range overlaps %s bytes at %#lx that are already registered.",
             format_count(block.bytes).text, block.address);
    return true;
}
