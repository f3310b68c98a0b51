#include "report/kinds.h"

const struct kind_facts kinds[KIND_COUNT] = {
#define KIND(id, name, noun, space, ...) {name, noun, KIND_##space, __VA_ARGS__},
#include "report/kinds.def"
};

const struct kind_facts *kind_named(const char *name) {
    for (const struct kind_facts *kind = kinds; kind < kinds + KIND_COUNT; kind++)
        if (same_text(name, kind->name))
            return kind;
    return NULL;
}
