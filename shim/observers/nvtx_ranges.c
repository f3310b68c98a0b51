#include "observers/nvtx_ranges.h"

#include "base/options.h"
#include "support/process.h"

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdlib.h>

/* The program's first range loads the tool, which may call CUDA. NVTX must not be entered twice. */
static THREAD_LOCAL bool is_in_programs_range_call;

/* The tool may write to a file, and that must not act on a cancellation of the program's. */
#define TELL_TOOL(call)                                         \
    do {                                                        \
        int state;                                              \
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state); \
        call;                                                   \
        pthread_setcancelstate(state, NULL);                    \
    } while (0)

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

static const uint32_t ERROR_COLOUR = 0xffd62728;

bool ranges_are_on;

#define TOOL_VARIABLE "NVTX_INJECTION64_PATH"
#define PROFILER_VARIABLE "CUDATRACE_NVTX_PROFILER"

bool nvtx_is_listened_to(void) {
    const char *tool = process_variable(TOOL_VARIABLE);
    return tool && starts_with(base_name(tool), "libcudatrace");
}

const char *nvtx_profiler(void) {
    return process_variable(nvtx_is_listened_to() ? PROFILER_VARIABLE : TOOL_VARIABLE);
}

void nvtx_listen(void) {
    const struct module *shim = module_at((uintptr_t)nvtx_listen);
    if (!shim || nvtx_is_listened_to())
        return;
    if (nvtx_profiler())
        setenv(PROFILER_VARIABLE, nvtx_profiler(), true);
    setenv(TOOL_VARIABLE, shim->path, true);
}

void ranges_start(void) {
    ranges_are_on = options.nvtx && nvtx_profiler();
}

static nvtxDomainHandle_t domain(void) {
    static _Atomic(nvtxDomainHandle_t) created;
    /* Threads that race here get the same domain: tools identify one by its name. */
    if (!created)
        created = nvtxDomainCreateA("cudatrace");
    return created;
}

static nvtxEventAttributes_t attributes(const char *text, uint32_t colour, uint32_t category) {
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .category = category,
                                   .colorType = NVTX_COLOR_ARGB,
                                   .color = colour,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = text};
}

static bool awaits_label(const struct label *label, const struct function *outermost) {
    enum family family = outermost->family;
    return outermost->api == API_RUNTIME && !label->is_set &&
           (family == FAMILY_ALLOCATE || family == FAMILY_COPY || family == FAMILY_MEMSET ||
            family == FAMILY_LAUNCH);
}

static void push(struct label *label, const struct function *outermost) {
    char text[2 * MESSAGE_SIZE];
    snprintf(text, sizeof text, "%s%s%s", source_name(function_symbol(outermost)).text,
             label->is_set ? " " : "", label->is_set ? label->text : "");
    /* Set this first: loading the tool may call CUDA, and NVTX must not be entered twice. */
    label->range_is_open = true;
    nvtxEventAttributes_t range = attributes(text, colours[outermost->family], outermost->family);
    if (!is_in_programs_range_call)
        TELL_TOOL(nvtxDomainRangePushEx(domain(), &range));
}

void range_open(struct label *label, const struct call *call) {
    if (label_applies(call) && !label->range_is_open && !awaits_label(label, call_outermost(call)))
        push(label, call_outermost(call));
}

void range_close(struct label *label, const struct function *outermost) {
    if (!label->range_is_open)
        push(label, outermost);
    if (!is_in_programs_range_call)
        TELL_TOOL(nvtxDomainRangePop(domain()));
}

void range_mark_error(const struct call *call, int status) {
    char text[MESSAGE_SIZE];
    const char *name = status_name(call->function->api, status);
    snprintf(text, sizeof text, "%s failed: %s (%d)",
             source_name(function_symbol(call->function)).text, name ? name : "error", status);
    nvtxEventAttributes_t mark = attributes(text, ERROR_COLOUR, 0);
    if (!is_in_programs_range_call)
        TELL_TOOL(nvtxDomainMarkEx(domain(), &mark));
}

void program_range_push(const char *name) {
    is_in_programs_range_call = true;
    TELL_TOOL(nvtxRangePushA(name));
    is_in_programs_range_call = false;
}

void program_range_pop(void) {
    is_in_programs_range_call = true;
    TELL_TOOL(nvtxRangePop());
    is_in_programs_range_call = false;
}
