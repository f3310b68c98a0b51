#include "races/checker.h"

#include "races/conflicts.h"
#include "races/extents.h"
#include "races/graph_nodes.h"
#include "record/ledger.h"
#include "record/tensor_log.h"
#include "support/keep_errno.h"

enum {
    TENSOR_ROUNDING = 512,
    LARGEST_POINTER_TABLE = 64 * 1024,
    /* With one stream, only this much work is looked at after the start, or after a new stream. */
    WORK_WHILE_ALONE = 4096,
};

static PER_PROCESS struct {
    unsigned gaps;
    uint64_t unseen_write;   /* the newest tick at which any memory may have been filled */
    struct region elsewhere; /* has the copies and memsets of what is in no block or tensor */
    atomic_int_least64_t work_at_new_stream;
    /* While this is set the checker rests: it hears neither that stream's work nor any tensor. */
    _Atomic(const struct stream_history *) lone_stream;
    atomic_bool graphs_hide_order, memory_is_shared;
} checker;

static void forget_stale_regions(void) {
    if (checker.gaps != order_gaps())
        regions_clear();
    checker.gaps = order_gaps();
}

static bool enter(void) {
    bool entered = order_enter();
    if (entered)
        forget_stale_regions();
    return entered;
}

static struct timeline *enter_stream(const struct call *call, CUstream stream, bool is_work) {
    struct timeline *timeline = order_enter_stream(call, stream, is_work);
    if (timeline)
        forget_stale_regions();
    return timeline;
}

static bool is_plain_device_memory(const struct region *region) {
    enum kind kind = region->memory.kind;
    return region != &checker.elsewhere &&
           (kind == KIND_DEVICE || kind == KIND_POOL || kind == KIND_TENSOR);
}

/* The host, or another process, can read and write it while a kernel runs. */
static bool may_carry_signals(const struct pointer *pointer) {
    return pointer->region && !is_plain_device_memory(pointer->region) &&
           !pointer_may_be_left_over(pointer);
}

static struct usage use_of(const struct region *region, struct access access,
                           const struct timeline *timeline) {
    access.address = access.address ? access.address : region->start;
    return (struct usage){.point = order_point_of(timeline),
                          .access = access,
                          .extent = extent_of_range(region->start, region->memory.bytes),
                          .memory = region->memory};
}

/* Behind something that may wait unseen, the order is not known. */
static void check(struct region *region, const struct usage *use, const struct timeline *timeline) {
    if (use->point.tick)
        conflicts_check(region, use, timeline);
    region->is_touched |= use->access.kind != ACCESS_ALLOCATION;
}

static bool is_unfilled(const struct region *region) {
    return !region->is_touched && region->made > checker.unseen_write &&
           is_plain_device_memory(region) && !LOAD(checker.memory_is_shared);
}

static void check_pointer(const struct pointer *pointer, struct access access,
                          const struct timeline *timeline) {
    struct region *region = pointer->region;
    access.address = pointer->value;
    access.parameter = pointer->parameter;
    struct usage use = use_of(region, access, timeline);
    /* The line that allocates a tensor is the one that fills it, even through a large structure. */
    bool is_result = region->memory.kind == KIND_TENSOR && region->memory.stack == access.stack &&
                     pointer->value == region->start;
    use.is_first = is_unfilled(region) && !pointer->is_const && (pointer->is_sure || is_result);
    use.is_doubtful = !pointer->is_sure;
    if (pointer->is_sure || use.is_first)
        check(region, &use, timeline);
}

/* A kernel may be given one block twice. */
static bool repeats_region(const struct pointers *pointers, const struct pointer *pointer) {
    for (const struct pointer *it = pointers->items; it < pointer; it++)
        if (it->region == pointer->region && it->is_sure)
            return true;
    return false;
}

static void check_kernel(struct pointers *pointers, struct access access,
                         struct timeline *timeline) {
    const struct pointer *end = pointers->items + pointers->count;
    bool may_signal = false;
    for (const struct pointer *it = pointers->items; it < end; it++) {
        may_signal |= may_carry_signals(it);
        /* Managed memory mostly holds plain data, so the kernel itself is still checked. */
        if (may_carry_signals(it) && it->region->memory.kind != KIND_MANAGED)
            order_hide(timeline);
        if (it->region &&
            conflicts_may_be_signal(it->region, &(struct usage){.access = access}, timeline))
            order_finish_all();
    }
    for (const struct pointer *it = pointers->items; it < end; it++)
        if (it->region && !repeats_region(pointers, it))
            check_pointer(it, access, timeline);
    for (const struct pointer *it = pointers->items; it < end; it++)
        if (it->region)
            it->region->is_touched = true;
    if (may_signal)
        order_finish(timeline);
    if (pointers->may_be_more)
        checker.unseen_write = order_now();
}

static bool covers(const struct extent *extent, const struct region *region) {
    size_t bytes = extent_bytes(extent);
    if (extent->address != region->start || bytes != extent_span(extent))
        return false;
    if (region->memory.kind != KIND_TENSOR)
        return bytes == region->memory.bytes;
    return bytes > LARGEST_FLAG && bytes + TENSOR_ROUNDING > region->memory.bytes;
}

/* Returns whether the extent lies in plain memory of a device. */
static bool check_extent(const struct extent *extent, bool writes_zeros, struct access access,
                         const struct timeline *timeline) {
    if (extent_bytes(extent) == 0 || !(extent->is_on_device || extent->is_pinned))
        return false;
    struct region *region = region_at(extent->address);
    region = region ? region : &checker.elsewhere;
    access.address = extent->address;
    access.bytes = extent_span(extent);
    struct usage use = use_of(region, access, timeline);
    use.extent = *extent;
    use.is_whole = covers(extent, region);
    use.writes_zeros = writes_zeros;
    if (conflicts_may_be_signal(region, &use, timeline))
        order_finish_all();
    check(region, &use, timeline);
    return is_plain_device_memory(region);
}

static void check_movement(const struct submission *work, struct access access,
                           struct timeline *timeline) {
    const struct movement *it = work->movement;
    size_t bytes = extent_bytes(&it->to);
    /* Such a copy waits for both devices, and both wait for it. */
    bool is_barrier =
        it->is_between_devices && (it->is_synchronous || stream_is_default(work->stream));
    if (is_barrier)
        order_finish_all();
    access.kind = work->type == WORK_MEMSET ? ACCESS_MEMSET : ACCESS_COPY_WRITE;
    bool stays_on_device = check_extent(&it->to, it->writes_zeros, access, timeline);
    access.kind = ACCESS_COPY_READ;
    if (work->type == WORK_COPY)
        stays_on_device &= check_extent(&it->from, false, access, timeline);
    bool may_set_flag = it->to.is_pinned && bytes <= LARGEST_FLAG;
    /* Whoever shares memory also asks the driver to make synchronous calls wait. */
    bool has_waited = it->is_synchronous && (!stays_on_device || LOAD(checker.memory_is_shared));
    if (it->is_staged || is_barrier || may_set_flag || has_waited)
        order_finish(timeline);
    else if (it->is_synchronous) /* programs take it to wait, as its name says */
        order_finish_later(timeline);
    /* A later kernel may fill any block whose address has been uploaded. */
    if (work->type == WORK_COPY && !it->from.is_on_device && bytes <= LARGEST_POINTER_TABLE &&
        bytes % sizeof(uintptr_t) == 0)
        checker.unseen_write = order_now();
}

static void pass_over(const struct submission *work, struct timeline *timeline) {
    if (work->type == WORK_GRAPH)
        order_chain(timeline, work->subject);
    if (work->type == WORK_GRAPH && LOAD(checker.graphs_hide_order))
        order_hide(timeline);
    /* A batch of copies may wait, as each of them could. */
    if (work->type == WORK_COPY && work->subject != direction_names[PREFETCH])
        order_finish(timeline);
    checker.unseen_write = order_now();
}

static bool has_long_been_alone(void) {
    return order_has_one_stream() &&
           order_work_checked() - LOAD(checker.work_at_new_stream) > WORK_WHILE_ALONE;
}

bool checker_skips_work(const struct stream_history *history) {
    bool skips = history && history == LOAD(checker.lone_stream) && has_long_been_alone();
    if (skips)
        order_count_work();
    return skips;
}

static void add_live_tensor(struct live_tensor *tensor, void *unused) {
    (void)unused;
    if (tensor->bytes > 0)
        region_add((struct raced_memory){tensor->address, (size_t)tensor->bytes,
                                         tensor->group->source.stack, KIND_TENSOR});
}

/* A tensor is logged before the checker hears of it, so the log has all that the checker missed.
 * Without a fence, a tensor made at this very instant can escape both. It then goes unchecked. */
COLD static void end_rest(void) {
    if (!enter())
        return;
    if (atomic_exchange(&checker.lone_stream, NULL)) {
        regions_remove_tensors();
        ledger_lock();
        tensor_log_each_ordered(add_live_tensor, NULL);
        ledger_unlock();
        order_finish_all();
        checker.unseen_write = order_now();
    }
    order_leave();
}

void checker_note_work(const struct call *call, const struct submission *work,
                       const struct launch_facts *facts) {
    bool was_resting = LOAD(checker.lone_stream);
    if (was_resting)
        end_rest();
    bool is_alone = !was_resting && has_long_been_alone();
    struct pointers pointers;
    struct access access = {ACCESS_KERNEL, .kernel = facts->kernel, .stream = work->stream,
                            .stack = work->line, .caller = is_alone ? NULL : call_caller(call)};
    if (work->type == WORK_KERNEL && !is_alone)
        pointers_read(&pointers, work, facts);
    struct timeline *timeline = enter_stream(call, work->stream, true);
    if (!timeline)
        return;
    /* A launch on several devices waits for all its streams. */
    if (work->type == WORK_KERNEL && work->is_untimed)
        order_finish_all();
    if (is_alone) {
        order_finish(timeline);
        checker.unseen_write = order_now();
        checker.lone_stream = facts->history;
    } else if (work->type == WORK_KERNEL) {
        pointers_place(&pointers, facts);
        check_kernel(&pointers, access, timeline);
    } else if (work->movement) {
        check_movement(work, access, timeline);
    } else {
        pass_over(work, timeline);
    }
    order_leave();
}

void checker_note_captured(const struct submission *work) {
    struct pointers pointers;
    struct launch_facts facts = {0};
    pointers_read(&pointers, work, &facts);
    if (!enter())
        return;
    pointers_place(&pointers, &facts);
    for (size_t i = 0; i < pointers.count; i++)
        if (may_carry_signals(&pointers.items[i]))
            checker.graphs_hide_order = true;
    order_leave();
}

void checker_note_unknown_work(void) {
    if (!enter())
        return;
    order_finish_all();
    checker.unseen_write = order_now();
    order_leave();
}

void checker_note_graph(CUgraph graph) {
    if (!checker.graphs_hide_order && graph_may_signal(graph, NULL))
        checker.graphs_hide_order = true;
}

static void check_lifetime(struct region *region, struct access access,
                           const struct timeline *timeline) {
    struct usage use = use_of(region, access, timeline);
    check(region, &use, timeline);
}

void checker_note_object(const struct call *call, const struct object *object,
                         const struct stack *stack, bool is_programs) {
    if (object->kind == KIND_STREAM) {
        order_stream_destroyed(
            (CUstream)object->address); /* a reset may have ended its forerunner */
        STORE(checker.work_at_new_stream, order_work_checked());
    }
    bool has_addresses =
        kinds[object->kind].space == KIND_DEVICE || object->kind == KIND_REGISTERED;
    if (!has_addresses || object->is_physical || !object->address || !object->bytes)
        return;
    struct access access = {ACCESS_ALLOCATION, .stream = object->stream, .stack = stack,
                            .caller = object->stream ? call_caller(call) : NULL};
    struct timeline *timeline = object->stream ? enter_stream(call, object->stream, false) : NULL;
    if (!timeline && !enter())
        return;
    struct region *region =
        region_add((struct raced_memory){object->address, object->bytes, stack, object->kind});
    if (region && timeline)
        check_lifetime(region, access, timeline);
    /* CUDA's manual says that such a call waits. Only its caller can rely on that. */
    if (!object->stream && is_programs)
        order_finish_all();
    order_leave();
}

void checker_note_free(const struct call *call, uintptr_t address, CUstream stream,
                       uint64_t began) {
    struct access access = {ACCESS_FREE, .stream = stream, .stack = stream ? call_line(call) : NULL,
                            .caller = stream ? call_caller(call) : NULL};
    struct timeline *timeline = stream ? enter_stream(call, stream, false) : NULL;
    if (!timeline && !enter())
        return;
    /* Another thread may have been given the address already. */
    struct region *region = region_at(address);
    bool is_freed = region && region->start == address && region->made <= began;
    if (is_freed && timeline)
        check_lifetime(region, access, timeline);
    if (is_freed)
        region_remove(region);
    if (!stream)
        order_finish_all();
    order_leave();
}

void checker_note_sharing(void) {
    checker.memory_is_shared = true;
}

bool checker_hears_tensors(void) {
    return order_is_checked() && !LOAD(checker.lone_stream);
}

APART void checker_note_tensor(const struct tensor *tensor, const struct stack *stack) {
    KEEP_ERRNO;
    if (tensor->bytes <= 0 || !enter())
        return;
    region_add((struct raced_memory){tensor->address, (size_t)tensor->bytes, stack, KIND_TENSOR});
    order_leave();
}

APART void checker_note_tensor_freed(uintptr_t address) {
    if (!enter())
        return;
    struct region *region = region_at(address);
    if (region && region->memory.kind == KIND_TENSOR)
        region_free_tensor(region);
    order_leave();
}
