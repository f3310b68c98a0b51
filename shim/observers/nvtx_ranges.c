#include "observers/nvtx_ranges.h"

#include "observers/timeline.h"
#include "record/names.h"
#include "stack/symbols.h"
#include "support/own_stack.h"

#include <stdio.h>

static const uint32_t colours[FAMILY_COUNT] = {
    [FAMILY_ALLOCATE] = 0xff2ca02c, [FAMILY_FREE] = 0xff98df8a,
    [FAMILY_COPY] = 0xff1f77b4,     [FAMILY_MEMSET] = 0xff17becf,
    [FAMILY_LAUNCH] = 0xffff7f0e,   [FAMILY_SYNCHRONIZE] = 0xff9467bd,
    [FAMILY_QUERY] = 0xffc5b0d5,    [FAMILY_DEVICE] = 0xff8c564b,
    [FAMILY_CONTEXT] = 0xffc49c94,  [FAMILY_STREAM] = 0xffe377c2,
    [FAMILY_EVENT] = 0xfff7b6d2,    [FAMILY_GRAPH] = 0xffbcbd22,
    [FAMILY_RELEASE] = 0xffc7c7c7,  [FAMILY_LIBRARY] = 0xffffbb78,
    [FAMILY_OTHER] = 0xff7f7f7f,
};

DETAIL_TABLE(kernel_labels, "kernel labels", 2 * MIB);

struct kernel_label {
    const char *name;
    char text[MESSAGE_SIZE];
};

static bool wants_label(const struct call *call) {
    return (nvtx_listening || timeline_is_on) && call->outermost->start_ns &&
           !call->outermost->range_open;
}

void range_set_bytes(struct call *call, int64_t bytes, const char *direction) {
    if (!wants_label(call))
        return;
    snprintf(call->thread->label, sizeof call->thread->label, "%lld B%s%s", (long long)bytes,
             direction ? " " : "", direction ? direction : "");
    call->outermost->labelled = true;
}

static void demangle_into(struct arena *arena, struct kernel_label *label) {
    if (setjmp(arena->out_of_memory) == 0)
        snprintf(label->text, sizeof label->text, "%s", demangle(arena, label->name));
}

static void make_label(void *label) {
    struct arena arena = {0};
    demangle_into(&arena, label);
    arena_release(&arena);
}

const char *kernel_label(const char *name) {
    const struct kernel_label *label = intern_find(&kernel_labels, &name, sizeof name);
    if (!label) {
        struct kernel_label fresh = {.name = name};
        if (run_on_own_stack(make_label, &fresh))
            label = intern_add(&kernel_labels, &fresh, sizeof name, sizeof fresh);
    }
    return label ? label->text : name;
}

void range_set_kernel(struct call *call, const char *name) {
    if (!wants_label(call))
        return;
    snprintf(call->thread->label, sizeof call->thread->label, "%s", kernel_label(name));
    call->outermost->labelled = true;
}

static bool awaits_label(const struct call *outermost) {
    enum family family = outermost->function->family;
    return outermost->function->api == API_RUNTIME && !outermost->labelled &&
           (family == FAMILY_ALLOCATE || family == FAMILY_COPY || family == FAMILY_MEMSET ||
            family == FAMILY_LAUNCH);
}

static void push(struct call *outermost) {
    char text[2 * MESSAGE_SIZE];
    enum family family = outermost->function->family;
    snprintf(text, sizeof text, "%s%s%s", source_name(function_symbol(outermost->function)).text,
             outermost->labelled ? " " : "", outermost->labelled ? outermost->thread->label : "");
    /* First: loading the tool may call CUDA, and NVTX must not be entered twice. */
    outermost->range_open = true;
    nvtx_push(text, colours[family], family);
}

void range_open(struct call *call) {
    if (wants_label(call) && !awaits_label(call->outermost))
        push(call->outermost);
}

void range_close(struct call *call) {
    if (!call->range_open)
        push(call);
    nvtx_pop();
}

void range_mark_error(const struct call *call, int status) {
    if (!nvtx_listening)
        return;
    char text[MESSAGE_SIZE];
    const char *name = status_name(call->function->api, status);
    snprintf(text, sizeof text, "%s failed: %s (%d)",
             source_name(function_symbol(call->function)).text, name ? name : "error", status);
    nvtx_mark_error(text);
}
