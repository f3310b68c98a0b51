#include "record/devices.h"

INTERN_TABLE(device_table, "devices");

struct device *device_at(int index) {
    int64_t key = index;
    return intern(&device_table, &key, sizeof key, sizeof(struct device));
}
