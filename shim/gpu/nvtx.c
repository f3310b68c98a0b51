#include "gpu/nvtx.h"

#include "base/options.h"
#include "support/process.h"

#include <nvtx3/nvToolsExt.h>

static const uint32_t ERROR_COLOUR = 0xffd62728;

bool nvtx_listening;

void nvtx_start(void) {
    nvtx_listening = options.nvtx && process_variable("NVTX_INJECTION64_PATH");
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

void nvtx_push(const char *text, uint32_t colour, uint32_t category) {
    nvtxEventAttributes_t range = attributes(text, colour, category);
    nvtxDomainRangePushEx(domain(), &range);
}

void nvtx_pop(void) {
    nvtxDomainRangePop(domain());
}

void nvtx_mark_error(const char *text) {
    nvtxEventAttributes_t mark = attributes(text, ERROR_COLOUR, 0);
    nvtxDomainMarkEx(domain(), &mark);
}
