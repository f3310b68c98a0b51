#include "streams/sites.h"

#include "base/environment.h"
#include "base/options.h"

#include <sys/param.h>

DETAIL_TABLE(site_table, "launches by stream and line");
INTERN_TABLE(unlisted_site_table, "streams with unlisted launches");
DETAIL_TABLE(block_table, "blocks that kernels were given");
DETAIL_TABLE(use_table, "launches' blocks");

/* A site that was given a block. It is on the block's list until that is freed. */
struct use {
    struct use_key {
        uintptr_t block;
        struct launch_site *site;
    } key;
    struct use *next;
    atomic_bool is_listed;
};

struct used_block {
    uintptr_t address;
    _Atomic(struct use *) uses;
};

bool launches_are_blocking(void) {
    const char *value = process_variable("CUDA_LAUNCH_BLOCKING");
    return value && value[0] && value[0] != '0';
}

COLD static struct launch_site *add_site(struct site_key key, const struct submission *launch) {
    bool is_blocking = launches_are_blocking();
    struct launch_site fresh = {key, .is_always_watched = options.check || is_blocking,
                                .is_graph = launch->type == WORK_GRAPH, .is_blocking = is_blocking,
                                .dimensions = launch->dimensions};
    struct launch_site *site = intern_add(&site_table, &fresh, sizeof key, sizeof fresh);
    return site ? site
                : intern(&unlisted_site_table, &(struct site_key){.history = key.history},
                         sizeof key, sizeof fresh);
}

APART static struct launch_site *find_site(struct launch_site *last, struct site_key key,
                                           const struct submission *launch) {
    struct launch_site *site = intern_find(&site_table, &key, sizeof key);
    site = LIKELY(site) ? site : add_site(key, launch);
    /* An unlisted site stands for any subject. */
    if (last && last->key.subject && site && site->key.subject)
        STORE(last->successor, site);
    return site;
}

static bool is_at(const struct launch_site *site, struct site_key key) {
    return site && site->key.history == key.history && site->key.stack == key.stack &&
           site->key.graph == key.graph;
}

struct launch_site *site_at(struct launch_site *last, struct site_key key,
                            const struct submission *launch) {
    if (LIKELY(is_at(last, key)))
        return last;
    struct launch_site *next = last ? LOAD(last->successor) : NULL;
    return LIKELY(is_at(next, key)) ? next : find_site(last, key, launch);
}

void site_add_launch(struct launch_site *site, uint64_t number) {
    uint64_t launches = LOAD(site->launches);
    if (LOAD(site->last) <= LOAD(site->key.history->finished[LAUNCHES])) {
        STORE(site->first, number);
        STORE(site->earlier, launches);
    }
    STORE(site->last, number);
    STORE(site->launches, launches + 1);
}

static void resume_looks(struct launch_site *site) {
    atomic_compare_exchange_strong(&site->next_look, &(uint64_t){UINT64_MAX},
                                   LOAD(site->earliest_look));
}

/* Looks stop before the flags are read. Another thread sets a flag first, so one of the two sees
 * the other. */
static void stop_looks_unless_wanted(struct launch_site *site) {
    site->next_look = UINT64_MAX;
    if (site->is_always_watched)
        site->next_look = 0;
    else if (site->has_lost_a_block)
        resume_looks(site);
}

/* The gap between looks doubles after every few, so a loop that allocates and frees stays cheap. */
bool site_begin_look(struct launch_site *site) {
    enum { LOOKS_AT_EACH_GAP = 4, MOST_DOUBLINGS = 16 };
    uint64_t launches = LOAD(site->launches);
    bool is_due =
        launches >= LOAD(site->earliest_look) && atomic_exchange(&site->has_lost_a_block, false);
    if (is_due) {
        unsigned doublings = site->later_looks++ / LOOKS_AT_EACH_GAP;
        STORE(site->earliest_look, launches + ((uint64_t)1 << MIN(doublings, MOST_DOUBLINGS)));
    }
    if (launches >= FIRST_LAUNCHES && !LOAD(site->is_always_watched))
        stop_looks_unless_wanted(site);
    return is_due || launches <= FIRST_LAUNCHES;
}

void site_note_block(struct launch_site *site, uintptr_t block) {
    struct use_key key = {block, site};
    struct used_block *used = intern(&block_table, &block, sizeof block, sizeof *used);
    struct use *use = used ? intern(&use_table, &key, sizeof key, sizeof *use) : NULL;
    if (!use || atomic_exchange(&use->is_listed, true))
        return;
    use->next = used->uses;
    while (!atomic_compare_exchange_weak(&used->uses, &use->next, use))
        continue;
}

void sites_note_free(uintptr_t block) {
    struct used_block *used = intern_find(&block_table, &block, sizeof block);
    struct use *use = used && LOAD(used->uses) ? atomic_exchange(&used->uses, NULL) : NULL;
    for (struct use *next; use; use = next) {
        struct launch_site *site = use->key.site;
        next = use->next;
        use->is_listed = false;
        site->has_lost_a_block = true;
        if (LOAD(site->next_look) == UINT64_MAX)
            resume_looks(site);
    }
}

int64_t site_unfinished(const struct launch_site *site, uint64_t finished) {
    uint64_t earlier = site->earlier; /* first, since it can overtake an older count */
    uint64_t first = site->first, last = site->last, count = site->launches - earlier;
    if (last <= finished)
        return 0;
    if (first > finished)
        return count ? (int64_t)count : UNKNOWN;
    return last == finished + 1 || last - first + 1 == count ? (int64_t)(last - finished) : UNKNOWN;
}
