/* Slow habits that cost enough host time to be worth a reader's attention. */
#include "base/clock.h"
#include "collect/collect.h"
#include "record/stakes.h"
#include "support/intern.h"

enum { FEWEST_CALLS = 10, SMALLEST_SHARE_OF_RUN = 100, REUSES_OF_A_LOOP = 4 };
static const int64_t SMALLEST_STAKE = 10 * MILLISECOND;

static const struct {
    const char *rule, *remedy;
} habits[HABIT_COUNT] = {
    [HABIT_PAGEABLE_COPY] = {"pageable-copy",
                             "Copy through a pinned buffer that is reused (cudaMallocHost, "
                             "pin_memory): pageable memory is slower, and holds the host up."},
    [HABIT_TINY_COPIES] = {"tiny-copies",
                           "Gather these into one copy: each small one costs a whole call."},
    [HABIT_COPY_WAITS] = {"copy-waits-for-kernel",
                          "The host waits here for earlier kernels. If it has other work, copy "
                          "asynchronously with pinned memory and wait later."},
    [HABIT_SYNC_PER_LAUNCH] =
        {"sync-per-launch",
         "Wait once, after the loop: a stream already keeps its launches in order."},
    [HABIT_ALLOCATION_IN_LOOP] =
        {"allocation-in-loop",
         "Allocate once and reuse the block, or use a pool or a cache that is not emptied."},
    [HABIT_POOL_RELEASES] = {"pool-releases-memory",
                             "Raise cudaMemPoolAttrReleaseThreshold: the pool gives its memory "
                             "back at every synchronise."},
};

struct tally {
    struct finding_row row;
    int64_t habitual_calls, most_live;
};

struct tallies {
    LIST(struct tally) list;
    struct arena_map positions;
};

/* One for each habit and line, however that line was reached. */
static struct tally *tally_at(struct collector *collector, struct tallies *tallies,
                              enum habit habit, struct call_site_key site) {
    struct arena *arena = collector->arena;
    const struct location *at = locate(collector, site.stack);
    const char *call = call_name(collector, site.call);
    const char *key = at->site && at->site->file
                          ? arena_printf(arena, "%d %s %s:%lld", habit, call, at->site->file,
                                         (long long)at->site->line)
                          : arena_printf(arena, "%d %s %p", habit, call, (const void *)at);
    uintptr_t *position = arena_map_at(arena, &tallies->positions, key, strlen(key));
    if (*position == 0) {
        LIST_ADD(arena, tallies->list)->row =
            (struct finding_row){habits[habit].rule, call, habits[habit].remedy, .at = *at};
        *position = tallies->list.count;
    }
    return &tallies->list.items[*position - 1];
}

static void add_stake(struct tally *tally, const struct stake *stake, int64_t calls) {
    tally->row.count += calls;
    tally->row.host_ns += LOAD(stake->host_ns);
    tally->habitual_calls += LOAD(stake->calls);
}

static bool is_worth_saying(const struct collector *collector, int64_t host_ns) {
    return host_ns >= SMALLEST_STAKE && host_ns >= collector->now_ns / SMALLEST_SHARE_OF_RUN;
}

/* The user cannot change what a library does inside. */
static bool is_users_to_change(const struct stack *stack) {
    return stack && !attribute(stack, NULL).library;
}

/* The total comes first, since reading symbols for every site would be slow. */
static void tally_sites(struct collector *collector, struct tallies *tallies, enum habit habit) {
    int64_t total_ns = 0;
    INTERN_EACH (const struct call_site, site, call_sites_first())
        total_ns += LOAD(site->stakes[habit].host_ns);
    if (!is_worth_saying(collector, total_ns))
        return;
    INTERN_EACH (const struct call_site, site, call_sites_first())
        if (is_users_to_change(site->key.stack))
            add_stake(tally_at(collector, tallies, habit, site->key), &site->stakes[habit],
                      LOAD(site->calls));
}

static void tally_groups(struct collector *collector, struct tallies *tallies) {
    LIST_EACH (group, collector->groups) {
        const struct source *source = &group->original->source;
        if (group->releases == 0 || source->by_library || !is_users_to_change(source->stack) ||
            !kind_is(source->kind, IS_MEMORY))
            continue;
        enum habit habit =
            source->kind == KIND_POOL ? HABIT_POOL_RELEASES : HABIT_ALLOCATION_IN_LOOP;
        struct tally *tally = tally_at(collector, tallies, habit,
                                       (struct call_site_key){source->stack, source->call});
        add_stake(tally, &group->original->stake, group->allocations);
        /* Blocks that are live together are not one block, allocated over and over. */
        if (group->most_live.count > tally->most_live)
            tally->most_live = group->most_live.count;
    }
}

void collect_advice(struct collector *collector) {
    struct tallies tallies = {0};
    for (enum habit habit = 0; habit < SITE_HABIT_COUNT; habit++)
        tally_sites(collector, &tallies, habit);
    tally_groups(collector, &tallies);
    LIST_EACH (tally, tallies.list)
        if (tally->habitual_calls >= FEWEST_CALLS && tally->row.count >= FEWEST_CALLS &&
            tally->row.count >= REUSES_OF_A_LOOP * tally->most_live &&
            is_worth_saying(collector, tally->row.host_ns))
            *LIST_ADD(collector->arena, collector->report->findings) = tally->row;
}
