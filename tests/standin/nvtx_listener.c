/* A tool for NVTX_INJECTION64_PATH. It appends a line for each event to $STANDIN_NVTX_LOG:
 * thread, event, domain, colour and text, with tabs between. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int log_file;

static void note(const char *event, nvtxDomainHandle_t domain, const nvtxEventAttributes_t *what) {
    if (what && (what->version != NVTX_VERSION || what->size != sizeof *what ||
                 what->messageType != NVTX_MESSAGE_TYPE_ASCII))
        event = "malformed";
    dprintf(log_file, "%d\t%s\t%s\t%08x\t%s\n", gettid(), event, (const char *)domain,
            what ? what->color : 0, what ? what->message.ascii : "");
}

static nvtxDomainHandle_t create_domain(const char *name) {
    return (nvtxDomainHandle_t)strdup(name);
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *range) {
    note("push", domain, range);
    return 0;
}

static int pop(nvtxDomainHandle_t domain) {
    note("pop", domain, NULL);
    return 0;
}

static void mark(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *what) {
    note("mark", domain, what);
}

static nvtxRangeId_t start(const char *text) {
    static _Atomic nvtxRangeId_t last = 1000;
    dprintf(log_file, "%d\tstart\tdefault\t0\t%s\n", gettid(), text);
    return ++last;
}

static void end(nvtxRangeId_t id) {
    dprintf(log_file, "%d\tend\tdefault\t0\t%lu\n", gettid(), id);
}

static int push_in_default_domain(const char *text) {
    return push((nvtxDomainHandle_t) "default",
                &(nvtxEventAttributes_t){.version = NVTX_VERSION,
                                         .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                         .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                         .message.ascii = text});
}

static int pop_in_default_domain(void) {
    return pop((nvtxDomainHandle_t) "default");
}

/* Real tools call CUDA while they start. */
static void ask_the_driver(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*initialise)(unsigned) = driver ? dlsym(driver, "cuInit") : NULL;
    if (initialise)
        initialise(0);
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    const char *path = getenv("STANDIN_NVTX_LOG");
    NvtxFunctionTable table;
    unsigned size;
    if (!path || !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size))
        return 0;
    log_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    ask_the_driver();
    *table[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
    *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
    *table[NVTX_CBID_CORE2_DomainMarkEx] = (NvtxFunctionPointer)mark;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size))
        return 0;
    *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push_in_default_domain;
    *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop_in_default_domain;
    *table[NVTX_CBID_CORE_RangeStartA] = (NvtxFunctionPointer)start;
    *table[NVTX_CBID_CORE_RangeEnd] = (NvtxFunctionPointer)end;
    return 1;
}
