#include "gpu/driver.h"
#include "gpu/memory.h"

APART struct pointer_facts pointer_facts(CUdeviceptr address) {
    CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0;
    int device = -1;
    void *answers[] = {&type, &device};
    /* Unlike the singular form, this one accepts any host pointer. */
    if (!DRIVER_OK(cuPointerGetAttributes, LENGTH(wanted), wanted, answers, address))
        type = 0;
    return (struct pointer_facts){type != 0, type != 0 && type != CU_MEMORYTYPE_HOST, device};
}
