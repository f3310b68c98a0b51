#include "statuses.h"

#include <cuda.h>
#include <driver_types.h>
#include <string.h>

static const char *name_with_prefix(const char *prefix, int status) {
    static const struct {
        int status;
        const char *name;
    } names[] = {
#define STATUS(name) {name, #name},
#include "toolkit_statuses.def"
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (names[i].status == status && strncmp(names[i].name, prefix, strlen(prefix)) == 0)
            return names[i].name;
    return NULL;
}

const char *status_name_of_driver(int status) {
    return name_with_prefix("CUDA_", status);
}

const char *status_name_of_runtime(int status) {
    return name_with_prefix("cuda", status);
}

const char *status_text(int status) {
    switch (status) {
    case 0:
        return "no error";
    case 1:
        return "invalid argument";
    case 2:
        return "out of memory";
    case 101:
        return "invalid device ordinal";
    default:
        return "simulated error";
    }
}
