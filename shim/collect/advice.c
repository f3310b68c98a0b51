/* Advice on the calls that cost enough host time, or memory, to be worth a reader's attention. */
#include "observers/advice.h"
#include "collect/collect.h"
#include "observers/driver_memory.h"

#include <sys/param.h>

enum { FEWEST_CALLS = 10, SMALLEST_SHARE_OF_RUN = 100, REUSES_OF_A_LOOP = 4 };
static const int64_t SMALLEST_COST = 10 * MILLISECOND, SMALLEST_MEMORY_COST = 128 * MIB;

struct candidate {
    struct finding_row row;
    const struct advice_rule *rule;
    int64_t costly_calls, most_live;
};
typedef LIST(struct candidate) candidate_list;

/* There is one candidate for each rule and line, however that line was reached. */
static struct candidate *candidate_at(struct collector *collector, candidate_list *candidates,
                                      const struct advice_rule *rule, struct advice_site_key site) {
    struct arena *arena = collector->arena;
    const struct location *at = locate(collector, site.stack);
    const char *call = call_name(collector, site.call);
    const char *key =
        arena_printf(arena, "%u %s %llx", rule->name, call, (unsigned long long)site_key_of(at));
    struct candidate *candidate = LIST_AT(arena, *candidates, key, strlen(key));
    candidate->rule = rule;
    if (!candidate->row.rule)
        candidate->row = (struct finding_row){
            rule->name,         call,     rule->remedy, .driver_bytes = UNKNOWN, .rank = UNKNOWN,
            .late_ns = UNKNOWN, .at = *at};
    if (framework_named(attribute(site.stack, NULL).framework)->has_own_remedies)
        candidate->row.remedy = rule->for_pytorch;
    return candidate;
}

static void add_cost(struct candidate *candidate, const struct cost *cost, int64_t calls) {
    candidate->row.count += calls;
    candidate->row.host_ns += LOAD(cost->host_ns);
    candidate->costly_calls += LOAD(cost->calls);
}

static bool is_worth_saying(const struct collector *collector, int64_t host_ns) {
    return host_ns >= SMALLEST_COST && host_ns >= collector->now_ns / SMALLEST_SHARE_OF_RUN;
}

/* The user cannot change what a library does inside. */
static bool is_users_to_change(const struct stack *stack) {
    return stack && !attribute(stack, NULL).library;
}

/* The rule's total is checked first, since reading symbols for every site would be slow. */
static void gather_sites(struct collector *collector, candidate_list *candidates, size_t rule) {
    int64_t total_ns = 0;
    INTERN_EACH (const struct advice_site, site, advice_site_table)
        total_ns += LOAD(site->costs[rule].host_ns);
    if (!is_worth_saying(collector, total_ns))
        return;
    INTERN_EACH (const struct advice_site, site, advice_site_table)
        if ((LOAD(site->calls) || LOAD(site->costs[rule].calls)) &&
            is_users_to_change(site->key.stack))
            add_cost(candidate_at(collector, candidates, &advice_rules[rule], site->key),
                     &site->costs[rule], MAX(LOAD(site->calls), LOAD(site->costs[rule].calls)));
}

static void gather_groups(struct collector *collector, candidate_list *candidates) {
    LIST_EACH (group, collector->groups) {
        const struct source *source = &group->original->source;
        const struct advice_rule *rule = advice_rule_of(group->original);
        if (!rule || group->releases == 0 || library_of_symbol(source->call) ||
            !is_users_to_change(source->stack))
            continue;
        struct candidate *candidate = candidate_at(
            collector, candidates, rule, (struct advice_site_key){source->stack, source->call});
        add_cost(candidate, &group->original->cost, group->allocations);
        /* Many blocks that are live at once are not one block allocated in a loop. */
        if (group->most_live.count > candidate->most_live)
            candidate->most_live = group->most_live.count;
    }
}

static void gather_local_memory(struct collector *collector, candidate_list *candidates) {
    static const struct advice_rule rule = {
        .name = RULE_LOCAL_MEMORY,
        .remedy = "The driver reserves a kernel's stack for every thread that the GPU can hold, "
                  "and keeps it. Make the kernel's local arrays smaller, give them a buffer, or "
                  "set a lower stack limit.",
        .for_pytorch = "The driver keeps this much for the stacks of the kernel that this line "
                       "runs. Another operator, or another type, may need less."};
    INTERN_EACH (const struct local_memory_site, site, local_memory_table) {
        if (!is_users_to_change(site->key.stack))
            continue;
        struct finding_row *row =
            &candidate_at(collector, candidates, &rule,
                          (struct advice_site_key){site->key.stack, site->key.call})
                 ->row;
        row->count += LOAD(site->count);
        row->driver_bytes = or_zero(row->driver_bytes) + LOAD(site->bytes);
    }
}

static bool is_repeated_enough(const struct candidate *candidate) {
    if (candidate->rule->report_after_one_call)
        return true;
    if (candidate->rule->needs_most_calls && 2 * candidate->costly_calls < candidate->row.count)
        return false;
    return candidate->costly_calls >= FEWEST_CALLS && candidate->row.count >= FEWEST_CALLS &&
           candidate->row.count >= REUSES_OF_A_LOOP * candidate->most_live;
}

void collect_advice(struct collector *collector) {
    candidate_list candidates = {0};
    for (size_t rule = 0; rule < advice_rule_count; rule++)
        gather_sites(collector, &candidates, rule);
    gather_groups(collector, &candidates);
    gather_local_memory(collector, &candidates);
    LIST_EACH (candidate, candidates)
        if (candidate->row.remedy && ((is_repeated_enough(candidate) &&
                                       is_worth_saying(collector, candidate->row.host_ns)) ||
                                      candidate->row.driver_bytes >= SMALLEST_MEMORY_COST))
            *LIST_ADD(collector->arena, collector->report->findings) = candidate->row;
}
