#include "stack/attribution.h"

#include "stack/modules.h"
#include "stack/python.h"
#include "table/table.h"

/* Returns false at the user's own code. */
static bool pass_through(const struct provenance *provenance, struct attribution *found) {
    bool is_library = provenance->origin == ORIGIN_LIBRARY || provenance->origin == ORIGIN_TOOL;
    if (is_library && !found->library && !found->framework)
        found->library = provenance->origin == ORIGIN_TOOL ? "profiler" : provenance->name;
    if (provenance->origin == ORIGIN_FRAMEWORK && !found->framework)
        found->framework = provenance->name;
    return provenance->origin != ORIGIN_PROGRAM;
}

static bool others_are_loaded(void) {
    for (unsigned id = 1; id <= module_count; id++) {
        enum origin origin = module_by_id(id)->provenance.origin;
        if (origin == ORIGIN_LIBRARY || origin == ORIGIN_FRAMEWORK)
            return true;
    }
    return false;
}

struct attribution attribute(const struct stack *stack, const char *call) {
    struct attribution found = {.library = library_of_symbol(call),
                                .is_unknown = !stack && others_are_loaded()};
    for (size_t i = 0; stack && i < stack->native_count; i++) {
        const struct module *module = module_by_id(place_module(stack->frames[i]));
        if (module && !pass_through(&module->provenance, &found))
            return found;
        if (module && module->provenance.origin == ORIGIN_PYTHON)
            break;
    }
    for (size_t i = 0; stack && i < stack->python_count; i++)
        if (!pass_through(&stack_python_frame(stack, i)->provenance, &found))
            break;
    return found;
}
