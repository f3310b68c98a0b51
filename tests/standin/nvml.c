/* The four functions of NVML's that the shim uses. A test builds this apart from the other
 * libraries, since NVML is not on every machine. */
#include "private_table.h"

#include <stdlib.h>
#include <unistd.h>

struct nvml_process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
};

int nvmlInit_v2(void);
int nvmlShutdown(void);
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device);
int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count,
                                            struct nvml_process *processes);

static const struct private_table *driver;

int nvmlInit_v2(void) {
    return (int)cuGetExportTable((const void **)&driver, &(CUuuid){{0}});
}

int nvmlShutdown(void) {
    return 0;
}

/* The first byte of a simulated UUID is the device's number. */
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) {
    *device = (void *)(strtoul(uuid + sizeof "GPU", NULL, 16) >> 24);
    return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count,
                                            struct nvml_process *processes) {
    struct device_use use = driver->use((int)(size_t)device);
    unsigned pid = (unsigned)getpid() + (getenv("STANDIN_NVML_HOST_PIDS") ? 1U << 24 : 0);
    *count = 0;
    if (use.others_bytes > 0)
        processes[(*count)++] = (struct nvml_process){.pid = pid + 1, .bytes = use.others_bytes};
    processes[(*count)++] = (struct nvml_process){.pid = pid, .bytes = use.own_bytes};
    return 0;
}
