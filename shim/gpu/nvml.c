#include "base/clock.h"
#include "gpu/memory.h"
#include "support/loader.h"
#include "support/own_thread.h"

#include <dlfcn.h>
#include <unistd.h>

/* NVML's header is not part of every toolkit. */
struct nvml_process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
};

static int64_t ask(void *nvml, const char *uuid) {
    enum { MOST_PROCESSES = 128 };
    int (*find)(const char *, void **) = loader_find(nvml, "nvmlDeviceGetHandleByUUID");
    int (*list)(void *, unsigned *, struct nvml_process *) =
        loader_find(nvml, "nvmlDeviceGetComputeRunningProcesses_v3");
    struct nvml_process processes[MOST_PROCESSES];
    unsigned count = MOST_PROCESSES;
    void *device;
    if (!find || !list || find(uuid, &device) != 0 || list(device, &count, processes) != 0)
        return -1;
    /* In a container the numbers may be the host's, but a single process can only be this one. */
    for (unsigned i = 0; i < count; i++)
        if (count == 1 || processes[i].pid == (unsigned)getpid())
            return processes[i].bytes <= INT64_MAX ? (int64_t)processes[i].bytes : -1;
    return -1;
}

static PER_PROCESS struct {
    struct helper_task task;
    atomic_bool is_taken; /* stays set if a question got no answer in time */
    const char *uuid;
    int64_t bytes;
} question;

static void load_and_ask(void) {
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    int (*start)(void) = nvml ? loader_find(nvml, "nvmlInit_v2") : NULL;
    int (*stop)(void) = nvml ? loader_find(nvml, "nvmlShutdown") : NULL;
    if (!start || !stop || start() != 0)
        return;
    question.bytes = ask(nvml, question.uuid);
    stop();
}

/* A helper thread loads NVML, since the holder of the loader's lock may be waiting for this one. */
int64_t nvml_own_bytes(const char *uuid) {
    if (atomic_exchange(&question.is_taken, true))
        return -1;
    question.uuid = uuid;
    question.bytes = -1;
    if (!own_thread_run(&question.task, load_and_ask, 2 * SECOND))
        return -1;
    int64_t bytes = question.bytes;
    question.is_taken = false;
    return bytes;
}
