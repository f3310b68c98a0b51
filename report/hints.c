#include "report/hints.h"

#include "base/text.h"
#include "report/blind_spots.h"
#include "report/names.h"

const char *shortage_remedy(enum shortage_reason reason, bool has_own_remedies) {
    static const struct {
        enum shortage_reason reason;
        const char *in_general, *for_pytorch;
    } remedies[] = {
        {SHORTAGE_HELD, "Free what the lines below hold, or ask for less.",
         "Free the tensors of the lines below, or use a smaller batch, checkpointing or a smaller "
         "type."},
        {SHORTAGE_FRAGMENTED,
         "The pool has room, but not in one piece: make it give unused memory back.",
         "The cache has room, but not in one piece: set "
         "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."},
        {SHORTAGE_CAPPED, "The GPU has room, but the pool may not take it: raise the pool's limit.",
         "The GPU has room, but the process may not take it: raise the limit that "
         "set_per_process_memory_fraction sets."},
        {SHORTAGE_TOO_LARGE,
         "This one request can never fit on this GPU: check its size, or split it.", NULL},
        {SHORTAGE_OTHER_PROCESSES,
         "Memory that this process's calls did not take is in the way: look for other processes "
         "with nvidia-smi, or choose another GPU.",
         NULL},
    };
    for (size_t i = 0; i < LENGTH(remedies); i++)
        if (reason == remedies[i].reason)
            return has_own_remedies && remedies[i].for_pytorch ? remedies[i].for_pytorch
                                                               : remedies[i].in_general;
    return NULL;
}

void note_retries(struct arena *arena, struct report *report) {
    int64_t retries = 0;
    const struct error_row *survived = NULL;
    LIST_EACH (probe, report->probes) {
        retries += probe->retries_succeeded;
        if (probe->out_of_memory && probe->count > probe->retries_succeeded && probe->at.site)
            survived = probe;
    }
    if (survived)
        report_add_note(arena, report, NOTE_HINT, NULL,
                        "Memory ran out at %s, and the job went on.",
                        describe_frame(arena, survived->at.site));
    if (retries)
        report_add_note(
            arena, report, NOTE_HINT, NULL,
            "A library or framework ran out of memory %s time%s, and its retry succeeded. Caching "
            "allocators do this on purpose, but it is slow, and a sign that memory is tight.",
            format_count(retries).text, plural(retries));
}

void note_untimed_launches(struct arena *arena, struct report *report) {
    int64_t captured = 0, unmeasured = 0;
    LIST_EACH (kernel, report->kernels) {
        captured += kernel->captured;
        unmeasured += kernel->gpu_ns == UNKNOWN ? 0 : kernel->unmeasured;
    }
    if (captured)
        report_add_note(
            arena, report, NOTE_HINT, NULL,
            "%s launch%s captured into graphs: their time counts under the graph's launches.",
            format_count(captured).text, captured == 1 ? " was" : "es were");
    if (unmeasured)
        report_add_note(arena, report, NOTE_HINT, NULL,
                        "%s launch%s too unlike any timed one to be estimated.",
                        format_count(unmeasured).text, unmeasured == 1 ? " was" : "es were");
}
