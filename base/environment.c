#include "base/environment.h"

#include "base/common.h"

#include <stdlib.h>
#include <unistd.h>

const char *process_variable(const char *name) {
    size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

int process_rank(void) {
    /* Innermost launcher first: torchrun and mpirun both run inside Slurm jobs. */
    static const char *const variables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                            "SLURM_PROCID"};
    for (size_t i = 0; i < LENGTH(variables); i++) {
        const char *value = process_variable(variables[i]);
        size_t digits = value ? strspn(value, "0123456789") : 0;
        if (digits > 0 && digits < 10 && value[digits] == '\0')
            return (int)strtol(value, NULL, 10);
    }
    return -1;
}
