#include "formats/views.h"

#include "report/summary.h"

static void add_work(struct arena *arena, work_view_list *all, struct work_view work) {
    if (work.row->count > 0)
        *LIST_ADD(arena, *all) = work;
}

static const char *graph_name(struct arena *arena, const struct frame *site) {
    return site && site->function
               ? arena_printf(arena, "graph from %s", short_function_name(arena, site->function))
               : "graph";
}

static const char *kernel_name(const char *name) {
    return name ? name + (starts_with(name, "void ") ? strlen("void ") : 0) : "?";
}

static int by_gpu_time(const void *left, const void *right) {
    const struct work_view *a = left, *b = right;
    return larger_first(a->row->gpu_ns, b->row->gpu_ns);
}

work_view_list work_of(struct arena *arena, const struct report *report) {
    work_view_list all = {0};
    LIST_EACH (row, report->kernels)
        add_work(arena, &all, (struct work_view){kernel_name(row->name), row, false});
    LIST_EACH (row, report->graphs)
        add_work(arena, &all, (struct work_view){graph_name(arena, row->at.site), row, false});
    LIST_EACH (row, report->copies) {
        const char *name = arena_printf(arena, "copy %s", row->name ? row->name : "?");
        add_work(arena, &all, (struct work_view){name, row, true});
    }
    LIST_EACH (row, report->memsets)
        add_work(arena, &all, (struct work_view){"memset", row, true});
    LIST_SORT(arena, all, by_gpu_time);
    return all;
}

const char *describe_fault(const struct writer *writer, const struct fault_row *fault) {
    return arena_printf(writer->out->arena, "%s (%lld)%s%s", shown(writer, fault->name),
                        (long long)or_zero(fault->code), fault->certain ? " in " : "",
                        fault->certain ? kernel_title(writer, fault->kernel, NAME_WIDTH) : "");
}

const char *describe_growth(const struct writer *writer, const struct growth_row *row) {
    struct figure rate =
        (kind_has_memory(row->kind) ? format_bytes : format_count)(or_zero(row->per_minute));
    return arena_printf(writer->out->arena, "rose by %s a minute, to %s", rate.text,
                        describe_amount(writer, row->kind, row->bytes, row->count));
}
