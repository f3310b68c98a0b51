/* Failed calls, other than for a lack of memory. */
#include "report/diagnosis/rules.h"
#include "report/job/lost_peers.h"
#include "report/names.h"
#include "report/summary.h"

static const char *cure_for_cause(enum error_cause cause) {
    switch (cause) {
    case CAUSE_DOUBLE_FREE:
        return "Free it once: give the block one owner, or set the pointer to NULL after the free.";
    case CAUSE_USE_AFTER_FREE:
        return "Free the block after its last use.";
    case CAUSE_OUT_OF_BOUNDS:
        return "Make the size and the offset fit the block. Both count bytes, not elements.";
    case CAUSE_INTERIOR_POINTER:
        return "Keep the pointer that the allocation returned, and free that one.";
    case CAUSE_UNKNOWN_POINTER:
        return "Pass a pointer that CUDA allocated, and check that the allocation succeeded.";
    case CAUSE_WRONG_DEALLOCATOR:
        return "Free each block with the function that matches its allocation.";
    case CAUSE_WRONG_DIRECTION:
        return "The destination comes first. Correct the order or the direction, or use "
               "cudaMemcpyDefault.";
    case CAUSE_WRONG_CONTEXT:
        return "Select the device or context that made it before this call, or make one for each.";
    default:
        return NULL;
    }
}

/* Statuses that an earlier error does not bring about. The driver and the runtime differ in case
 * and underscores, so these are their names without either, and without the prefix. */
static const struct {
    const char *name, *cure;
} status_cures[] = {
    {"invalidconfiguration", "Check the launch's sizes: no dimension may be 0, and a block has at "
                             "most 1,024 threads."},
    {"launchoutofresources", "Use fewer threads in a block, or limit the kernel's registers with "
                             "__launch_bounds__."},
    {"invaliddevice", "Devices count from 0 among those that CUDA_VISIBLE_DEVICES leaves: check "
                      "the number against their count."},
    {"nodevice", "Check CUDA_VISIBLE_DEVICES, and that nvidia-smi shows a GPU here."},
    {"insufficientdriver", "Install a driver that is as new as this CUDA, or build with an older "
                           "toolkit."},
    {"unsupportedptxversion", "Build machine code for this GPU, or install a newer driver."},
    {"invalidsymbol", "Pass the __device__ variable itself, and not its address or its name."},
    {"peeraccessalreadyenabled", "Enable peer access once for each pair of devices."},
    {"hostmemoryalreadyregistered", "Register each range once, or unregister it first."},
    {"streamcaptureunsupported", "Move this call out of the graph's capture."},
    {"streamcaptureimplicit", "Keep work off the default stream while another is being captured."},
    {"streamcaptureunjoined", "Make the capturing stream wait for every stream that it forked."},
};

static const char *cure_for_status(struct arena *arena, const char *name) {
    struct text plain = {.arena = arena, .data = ""};
    for (const char *at = name; at && *at; at++)
        if (*at != '_')
            text_add_bytes(&plain, &(char){*at >= 'A' && *at <= 'Z' ? (char)(*at + 32) : *at}, 1);
    for (size_t i = 0; i < LENGTH(status_cures) && starts_with(plain.data, "cudaerror"); i++)
        if (same_text(plain.data + strlen("cudaerror"), status_cures[i].name))
            return status_cures[i].cure;
    return NULL;
}

static bool is_shortage(const struct error_row *error) {
    return error->cause == CAUSE_OUT_OF_MEMORY || error->out_of_memory || error->reason;
}

static bool follows_a_fault(const struct report *report, const struct error_row *error) {
    LIST_EACH (fault, report->faults)
        if (fault->time_ns <= error->time_ns)
            return true;
    return false;
}

/* Errors with equal keys are one item. NULL for an error that may follow from any earlier one, as a
 * NULL pointer does from a failed allocation. */
static const char *key_of(struct arena *arena, const struct error_row *error) {
    const struct frame *site = error->at.site;
    if (error->cause == CAUSE_WRONG_ARCHITECTURE || error->cause == CAUSE_FORK_AFTER_INIT)
        return error_cause_name(error->cause);
    if (error->cause && error->cause != CAUSE_UNKNOWN_POINTER)
        return arena_printf(arena, "%d %s", error->cause,
                            site ? frame_place(arena, site, site->file) : "");
    return cure_for_status(arena, error->name);
}

/* One destructor has freed the block twice. */
static bool is_freed_by_a_copy(const struct error_row *error) {
    LIST_EACH (related, error->related)
        if (is_free_on_line(related, &error->at))
            return error->cause == CAUSE_DOUBLE_FREE && error->at.site->function &&
                   strstr(error->at.site->function, "::~");
    return false;
}

struct error_group {
    const struct error_row *first;
    int64_t count, later;
    integer_list processes;
};

static void add_error(struct diagnosis *diagnosis, struct error_group *group) {
    struct arena *arena = diagnosis->arena;
    const struct error_row *error = group->first;
    const char *why = error->explanation, *cure = cure_for_cause(error->cause);
    const char *first_stop = why ? strstr(why, ". ") : NULL;
    if (!cure && error->cause && first_stop) { /* such an explanation ends with its cure */
        cure = first_stop + strlen(". ");
        why = arena_copy(arena, why, (size_t)(first_stop + 1 - why));
    }
    if (same_text(error->call, "ncclCommGetAsyncError"))
        cure =
            "NCCL reports here that earlier work failed, often because a peer died or the network "
            "failed. Look at the other ranks' output, and run with NCCL_DEBUG=WARN.";
    if (is_freed_by_a_copy(error))
        cure = "A copy of the object probably freed it first. Pass the object by reference, and "
               "delete its copy constructor and assignment.";
    cure = cure ? cure : cure_for_status(arena, error->name);

    struct text text = {.arena = arena};
    text_printf(&text, "%s failed", error->call ? shown(arena, error->call) : "A call");
    if (group->count > 1)
        text_printf(&text, " %s times", format_count(group->count).text);
    text_printf(&text, " with %s.",
                error->name ? shown(arena, error->name)
                            : arena_printf(arena, "error %lld", (long long)or_zero(error->code)));
    if (why)
        text_printf(&text, " %s", why);
    else if (error->message)
        text_printf(&text, " CUDA says: %s%s", error->message,
                    ends_with(error->message, ".") ? "" : ".");
    if (group->later)
        text_printf(&text, " %s may have the same cause.",
                    counted(arena, group->later, "later error"));
    sort_distinct(arena, &group->processes);
    add_item(diagnosis,
             (struct item){CONCERN_RESULTS,
                           .row = {.cause = error->cause ? error_cause_name(error->cause) : "error",
                                   .text = text.data,
                                   .cure = cure ? cure
                                                : "Check what this call is given, and handle its "
                                                  "failure there.",
                                   .related = error->related,
                                   .at = error->at,
                                   .processes = group->processes}});
}

void diagnose_errors(struct diagnosis *diagnosis) {
    struct arena *arena = diagnosis->arena;
    LIST(struct error_group) groups = {0};
    bool follows_a_shortage = false;
    bool knows_the_peer = explains_lost_peers(arena, diagnosis->report);
    LIST_EACH (error, diagnosis->report->errors) {
        follows_a_shortage |= is_shortage(error) && error->count > error->retries_succeeded;
        if (is_shortage(error) || is_bad_argument(error) ||
            follows_a_fault(diagnosis->report, error) ||
            (knows_the_peer && may_be_lost_peer(error->call, error->name)))
            continue;
        const char *key = key_of(arena, error);
        struct error_group *group = groups.items;
        if (!key && follows_a_shortage)
            continue;
        if (key || !group)
            group = LIST_AT(arena, groups, key ? key : "", key ? strlen(key) : 0);
        group->first = group->first ? group->first : error;
        bool is_same = error == group->first || (same_text(error->name, group->first->name) &&
                                                 on_same_line(&error->at, &group->first->at));
        add_bounded(is_same ? &group->count : &group->later, error->count);
        LIST_EACH (index, error->processes)
            if (is_same)
                *LIST_ADD(arena, group->processes) = *index;
    }
    LIST_EACH (group, groups)
        add_error(diagnosis, group);
}
