#include "record/devices.h"

#include "support/intern.h"

INTERN_TABLE(devices, "devices", 128 * KIB);

struct device *device_at(int index) {
    int64_t key = index;
    return intern(&devices, &key, sizeof key, sizeof(struct device));
}

struct device *devices_first(void) {
    return intern_first(&devices);
}
