/* Who held the memory when a request failed, and why there was none. */
#include "base/options.h"
#include "base/text.h"
#include "failures/diagnosis.h"
#include "failures/piles.h"
#include "gpu/contexts.h"
#include "gpu/memory.h"
#include "record/announced.h"

#include <stdlib.h>
#include <sys/param.h>

static bool competes(const struct group *group, enum kind wanted, int64_t device) {
    enum kind kind = group->source.kind;
    if (kind_is(wanted, ON_DEVICE))
        return kind_is(kind, ON_DEVICE) && group->source.device == device;
    return kind_is(wanted, LOCKS_PAGES) ? kind_is(kind, LOCKS_PAGES) : kind == wanted;
}

static void add_share(struct shortage *shortage, const struct group *group) {
    struct share *slot = &shortage->shares[0];
    if (shortage->share_count < MOST_SHARES) {
        slot += shortage->share_count++;
    } else {
        for (size_t i = 1; i < MOST_SHARES; i++)
            slot =
                shortage->shares[i].amount.bytes < slot->amount.bytes ? &shortage->shares[i] : slot;
        if (slot->amount.bytes >= group->live.bytes)
            return;
    }
    *slot = (struct share){group, .amount = group->live};
}

/* A pool can give up the memory under its tensors without a word, as a sleeping engine's does. It
 * then claims more than the process holds. */
static bool knows_tensors(int64_t device, int64_t reserved_bytes) {
    const struct device *known = device == NO_DEVICE ? NULL : device_at((int)device);
    return known && known->tensors.peak_bytes > 0 && tensors_are_believed() &&
           MAX(known->tensors.live_bytes, or_zero(reserved_bytes)) <= known->live_bytes;
}

/* Lists who holds the memory. Where tensors are known, they replace their cache's segments. */
static int64_t gather_shares(struct shortage *shortage, enum kind wanted, int64_t device,
                             bool by_tensor) {
    int64_t held_bytes = 0;
    if (shortage)
        shortage->share_count = 0;
    GROUP_EACH (group) {
        bool is_held = competes(group, wanted, device);
        bool is_tensor = group->traits & INSIDE_POOL && group->source.device == device;
        held_bytes += is_held ? group->live.bytes : 0;
        if (shortage && group->live.bytes > 0 &&
            (by_tensor ? is_tensor || (is_held && !group->attribution.is_for_cache) : is_held))
            add_share(shortage, group);
    }
    return held_bytes;
}

static void explain_owners(struct diagnosis *diagnosis, int64_t device) {
    const char *separator = " (";
    INTERN_EACH (struct holder, holder, holder_table) {
        if (holder->key.device->index != device || holder->live_bytes == 0)
            continue;
        explain(diagnosis, "%s%s %s", separator, holder->key.name,
                format_bytes(holder->live_bytes).text);
        separator = ", ";
    }
    explain(diagnosis, "%s", separator[0] == ',' ? ")" : "");
}

static void explain_figures(struct diagnosis *diagnosis, const struct shortage_row *figures,
                            enum kind kind) {
    explain(diagnosis, "Out of memory");
    if (figures->requested_bytes >= 0)
        explain(diagnosis, ": %s of %s memory requested",
                format_bytes(figures->requested_bytes).text, kinds[kind].name);
    if (figures->free_bytes >= 0)
        explain(diagnosis, ", with %s of %s free on device %lld",
                format_bytes(figures->free_bytes).text, format_bytes(figures->total_bytes).text,
                (long long)figures->device);
    if (figures->held_bytes >= 0)
        explain(diagnosis, ". This process held %s", format_bytes(figures->held_bytes).text);
    if (figures->held_bytes > 0 && kind_is(kind, ON_DEVICE))
        explain_owners(diagnosis, figures->device);
    if (figures->pool_reserve_bytes > 0)
        explain(diagnosis, ", and its pools kept %s more in reserve",
                format_bytes(figures->pool_reserve_bytes).text);
    if (figures->unexplained_bytes > 0)
        explain(diagnosis, ". Contexts, code, rounding and other processes took %s",
                format_bytes(figures->unexplained_bytes).text);
    if (figures->tensor_bytes > 0)
        explain(diagnosis, ". Tensors filled %s", format_bytes(figures->tensor_bytes).text);
    if (figures->unused_cache_bytes > 0)
        explain(diagnosis, ". Their cache had %s unused",
                format_bytes(figures->unused_cache_bytes).text);
    explain(diagnosis, ".");
}

static struct shortage_row ask_driver(const struct request *request, enum kind kind) {
    struct shortage_row figures = {NO_DEVICE,
                                   UNKNOWN,
                                   UNKNOWN,
                                   UNKNOWN,
                                   UNKNOWN,
                                   UNKNOWN,
                                   UNKNOWN,
                                   UNKNOWN,
                                   UNKNOWN,
                                   UNKNOWN,
                                   .graph_pool_bytes = UNKNOWN};
    if (request)
        figures.requested_bytes = request->bytes > INT64_MAX ? INT64_MAX : (int64_t)request->bytes;
    if (!kind_is(kind, ON_DEVICE))
        return figures;
    const struct context *context = context_current();
    if (request && request->device != NO_DEVICE && request->device != context_device(context))
        context = context_primary(request->device);
    figures.device = context || !request ? context_device(context) : request->device;
    struct device *device = context ? device_at(context_device(context)) : NULL;
    if (!device ||
        context_memory(context, &figures.free_bytes, &figures.total_bytes) != CUDA_SUCCESS)
        return figures;
    struct balance_row balance =
        device_balance_now(device, figures.total_bytes - figures.free_bytes);
    figures.pool_reserve_bytes = balance.pool_reserve_bytes;
    figures.others_bytes = balance.other_processes_bytes == UNKNOWN ? balance.rest_bytes
                                                                    : balance.other_processes_bytes;
    return figures;
}

/* Any cause could explain a small shortage, so one is named only if it is also a large share. */
static enum shortage_reason reason_for(const struct shortage_row *figures, bool driver_refused) {
    enum { FAIR_SHARE = 10 };
    if (figures->requested_bytes < 0 || figures->free_bytes < 0)
        return NO_SHORTAGE_REASON;
    int64_t missing = figures->requested_bytes - (driver_refused ? figures->free_bytes : 0);
    /* A graph's private pool serves no other request, and may be all that is unused. */
    int64_t unused =
        figures->pool_reserve_bytes +
        MAX(or_zero(figures->unused_cache_bytes) - or_zero(figures->graph_pool_bytes), 0);
    if (figures->requested_bytes > figures->total_bytes)
        return SHORTAGE_TOO_LARGE;
    if (unused >= missing && unused > (or_zero(figures->tensor_bytes) + unused) / FAIR_SHARE &&
        (!driver_refused || unused > figures->total_bytes / FAIR_SHARE))
        return SHORTAGE_FRAGMENTED;
    if (!driver_refused)
        return SHORTAGE_CAPPED;
    if (figures->others_bytes >= missing &&
        figures->others_bytes > figures->total_bytes / FAIR_SHARE)
        return SHORTAGE_OTHER_PROCESSES;
    /* The request would not fit even if everything else were freed. */
    bool would_never_fit = missing > figures->held_bytes + unused + figures->others_bytes;
    return would_never_fit ? SHORTAGE_TOO_LARGE : SHORTAGE_HELD;
}

static bool asks_for_expandable_segments(void) {
    const char *settings = getenv("PYTORCH_CUDA_ALLOC_CONF");
    settings = settings ? settings : getenv("PYTORCH_ALLOC_CONF");
    const char *setting = settings ? strstr(settings, "expandable_segments") : NULL;
    return setting && starts_with(setting + strcspn(setting, "TF"), "True");
}

static void describe_cache(struct shortage_row *figures, int64_t reserved_bytes) {
    const struct device *device = device_at((int)figures->device);
    figures->unused_cache_bytes =
        MAX(reserved_bytes - (device ? device->tensors.live_bytes : 0), 0);
    figures->expandable_segments = asks_for_expandable_segments();
    figures->graph_pool_bytes = 0;
    GROUP_EACH (group) {
        if (group->device != device || !group->attribution.is_for_cache)
            continue;
        figures->graph_pool_bytes += MIN(LOAD(group->captured_bytes), group->live.bytes);
        /* The program can also turn them on by a call. */
        figures->expandable_segments |= group->source.kind == KIND_VIRTUAL && group->live.count > 0;
    }
}

/* A search for a size asks for less each time that it fails. */
static void note_recurrence(struct shortage *shortage, int64_t bytes) {
    shortage->figures.recurrences += bytes >= shortage->figures.requested_bytes;
    shortage->last_progress = LOAD(job_progress);
}

void shortage_note_repeat(struct failure *failure, size_t bytes) {
    ledger_lock();
    struct shortage *shortage = failure->diagnosis ? failure->diagnosis->shortage : NULL;
    /* Without a launch since, this is a retry of the same request. */
    if (shortage && launches_between(shortage->last_progress, LOAD(job_progress)) > 0)
        note_recurrence(shortage, (int64_t)MIN(bytes, INT64_MAX));
    ledger_unlock();
}

void shortage_forget_repeat(struct failure *failure) {
    ledger_lock();
    struct shortage *shortage = failure->diagnosis ? failure->diagnosis->shortage : NULL;
    if (shortage && shortage->figures.recurrences > 0)
        shortage->figures.recurrences--;
    ledger_unlock();
}

static void keep_figures(struct shortage *shortage, struct shortage_row figures, bool is_of_pool) {
    int64_t progress = LOAD(job_progress);
    bool is_repeat = shortage->figures.requested_bytes > 0;
    if (is_repeat && (is_of_pool || launches_between(shortage->last_progress, progress) > 0))
        note_recurrence(shortage, figures.requested_bytes);
    /* Another call's shortage is described again only if retries overcame the earlier ones. */
    if (!is_repeat || !is_of_pool)
        shortage->first_progress = shortage->last_progress = progress;
    figures.recurrences = shortage->figures.recurrences;
    shortage->figures = figures;
    piles_mark(shortage);
}

/* `reserved_bytes` is what the pool that ran out holds, or UNKNOWN. */
static void describe(struct failure *failure, const struct request *request, int64_t reserved_bytes,
                     bool driver_refused) {
    enum kind kind = request ? request->kind : KIND_DEVICE;
    struct shortage_row figures = ask_driver(request, kind);
    ledger_lock();
    struct diagnosis *diagnosis = failure_begin_diagnosis(failure, true);
    if (diagnosis) {
        bool by_tensor = kind_is(kind, ON_DEVICE) && knows_tensors(figures.device, reserved_bytes);
        int64_t held_bytes = gather_shares(diagnosis->shortage, kind, figures.device, by_tensor);
        if (figures.device != NO_DEVICE || !kind_is(kind, ON_DEVICE))
            figures.held_bytes = held_bytes;
        if (figures.free_bytes >= 0)
            figures.unexplained_bytes =
                figures.total_bytes - figures.free_bytes - held_bytes - figures.pool_reserve_bytes;
        if (by_tensor)
            figures.tensor_bytes = device_at((int)figures.device)->tensors.live_bytes;
        if (reserved_bytes != UNKNOWN)
            describe_cache(&figures, reserved_bytes);
        diagnosis->cause = CAUSE_OUT_OF_MEMORY;
        diagnosis->reason =
            reason_for(&figures, driver_refused || figures.free_bytes < figures.requested_bytes);
        explain_figures(diagnosis, &figures, kind);
        if (diagnosis->shortage)
            keep_figures(diagnosis->shortage, figures, reserved_bytes != UNKNOWN);
    }
    ledger_unlock();
}

void diagnose_shortage(struct failure *failure, const struct request *request) {
    describe(failure, request, UNKNOWN, true);
}

static void await_survival(struct failure *failure) {
    failure->is_of_pool = true;
    announced.tensors_since_shortage = 0;
    announced.open_shortage = failure;
}

void shortage_note_request(struct failure *failure, const struct operands *operands) {
    if (operands->type == OPERANDS_REQUEST && operands->request.kind == KIND_POOL &&
        options.tensors && attribute(failure->key.stack, NULL).is_for_cache)
        await_survival(failure);
}

void shortage_record_of_pool(struct failure_state *own, const struct tensor *wanted,
                             const struct stack *stack, int64_t time_ns) {
    struct failure *failure =
        failure_at((struct failure_key){stack, wanted->pool, CUDA_ERROR_OUT_OF_MEMORY, false},
                   "out of memory", "", time_ns);
    if (!failure)
        return;
    bool driver_refused = false;
    for (size_t i = 0; i < own->refusal_count; i++) {
        const struct refusal *refusal = &own->refusals[i];
        if (!attribute(refusal->failure->key.stack, NULL).is_for_cache)
            continue;
        driver_refused = true;
        shortage_forget_repeat(refusal->failure);
        ADD(refusal->failure->count, -refusal->count);
    }
    own->refusal_count = driver_refused ? 0 : own->refusal_count;
    STORE(failure->time_ns, time_ns);
    await_survival(failure);
    describe(failure, &(struct request){(size_t)wanted->bytes, KIND_DEVICE, wanted->device},
             wanted->reserved_bytes, driver_refused);
    ADD(failure->count, 1);
}
