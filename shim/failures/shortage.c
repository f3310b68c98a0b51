/* Who held the memory when a request failed. */
#include "base/text.h"
#include "failures/diagnosis.h"
#include "gpu/contexts.h"
#include "gpu/memory.h"
#include "support/intern.h"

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
    *slot = (struct share){group, group->live};
}

static int64_t gather_shares(struct shortage *shortage, enum kind wanted, int64_t device) {
    int64_t held_bytes = 0;
    if (shortage)
        shortage->share_count = 0;
    GROUP_EACH (group) {
        if (group->live.bytes == 0 || !competes(group, wanted, device))
            continue;
        held_bytes += group->live.bytes;
        if (shortage)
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
    explain(diagnosis, ".");
}

static struct shortage_row ask_driver(const struct request *request, enum kind kind) {
    struct shortage_row figures = {NO_DEVICE, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN};
    if (request)
        figures.requested_bytes = request->bytes > INT64_MAX ? INT64_MAX : (int64_t)request->bytes;
    if (!kind_is(kind, ON_DEVICE))
        return figures;
    const struct context *context = context_current();
    if (request && request->device != NO_DEVICE && request->device != context_device(context))
        context = context_primary(request->device);
    figures.device = context || !request ? context_device(context) : request->device;
    if (context_memory(context, &figures.free_bytes, &figures.total_bytes) == CUDA_SUCCESS)
        figures.pool_reserve_bytes = pools_reserve(context_device(context));
    return figures;
}

void diagnose_shortage(struct failure *failure, const struct request *request) {
    enum kind kind = request ? request->kind : KIND_DEVICE;
    struct shortage_row figures = ask_driver(request, kind);
    ledger_lock();
    struct diagnosis *diagnosis = failure_begin_diagnosis(failure, true);
    if (diagnosis) {
        int64_t held_bytes = gather_shares(diagnosis->shortage, kind, figures.device);
        if (figures.device != NO_DEVICE || !kind_is(kind, ON_DEVICE))
            figures.held_bytes = held_bytes;
        if (figures.free_bytes >= 0)
            figures.unexplained_bytes =
                figures.total_bytes - figures.free_bytes - held_bytes - figures.pool_reserve_bytes;
        diagnosis->cause = "out-of-memory";
        explain_figures(diagnosis, &figures, kind);
        if (diagnosis->shortage)
            diagnosis->shortage->figures = figures;
    }
    ledger_unlock();
}
