#include "observers/label.h"

#include "stack/symbols.h"
#include "support/own_stack.h"

PER_PROCESS bool labels_are_wanted;

DETAIL_TABLE(kernel_labels, "kernel labels");

struct kernel_label {
    const char *name;
    char text[MESSAGE_SIZE];
};

COLD void label_with_bytes(struct label *label, const struct call *call, size_t bytes,
                           const char *direction) {
    if (!label_applies(call) || label->range_is_open)
        return;
    snprintf(label->text, sizeof label->text, "%lld B%s%s", (long long)bytes, direction ? " " : "",
             direction ? direction : "");
    label->is_set = true;
}

static void make_label(struct arena *arena, void *argument) {
    struct kernel_label *label = argument;
    snprintf(label->text, sizeof label->text, "%s", demangle(arena, label->name));
}

const char *kernel_label(const char *name) {
    const struct kernel_label *label = intern_find(&kernel_labels, &name, sizeof name);
    if (!label) {
        struct kernel_label fresh = {.name = name};
        if (run_on_own_stack(make_label, &fresh))
            label = intern_add(&kernel_labels, &fresh, sizeof name, sizeof fresh);
    }
    return label ? label->text : name;
}

COLD void label_with_kernel(struct label *label, const struct call *call, const char *name) {
    if (!label_applies(call) || label->range_is_open)
        return;
    snprintf(label->text, sizeof label->text, "%s", kernel_label(name));
    label->is_set = true;
}
