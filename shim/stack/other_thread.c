#include "stack/other_thread.h"

#include "prologue.h"
#include "support/object_list.h"
#include "support/peek.h"
#include "support/tasks.h"

#include <link.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

enum { UNKNOWN_LINK = 1 };

struct walk_start walk_start_of_signal(const void *context) {
    struct arch_context copy;
    if (!peek(&copy, (uintptr_t)context, sizeof copy))
        return (struct walk_start){0};
    struct arch_registers at = arch_interrupted(&copy);
    return (struct walk_start){at.pc + 1, at.sp, at.frame_pointer, at.link};
}

/* The file ends with the stack pointer and the next instruction, or says "running". */
static struct walk_start start_of_sleeper(pid_t thread) {
    char line[256];
    char *pc = task_read(thread, "syscall", line, sizeof line) ? strrchr(line, ' ') : NULL;
    const char *sp = pc ? memrchr(line, ' ', (size_t)(pc - line)) : NULL;
    if (!sp)
        return (struct walk_start){0};
    return (struct walk_start){strtoull(pc, NULL, 16), strtoull(sp, NULL, 16), 0, UNKNOWN_LINK};
}

struct rule_search {
    uintptr_t pc;
    struct arch_unwind_rule rule;
    uintptr_t function; /* its start; 0 if there is none */
};

static int find_rule(struct dl_phdr_info *first, size_t size, void *data) {
    (void)first, (void)size;
    struct rule_search *search = data;
    search->rule = arch_rule_for(search->pc);
    search->function = (uintptr_t)_Unwind_FindEnclosingFunction((void *)search->pc);
    return 1;
}

/* The thread may have returned and closed the module. None is unmapped while the list is walked. */
static struct rule_search search_at(uintptr_t pc, bool may_lock) {
    struct rule_search search = {pc, .rule.kind = ARCH_RULE_LAST};
    if (may_lock)
        dl_iterate_phdr(find_rule, &search);
    else
        find_rule(NULL, 0, &search);
    return search;
}

static bool follow(struct walk_start *at, struct arch_unwind_rule rule) {
    uintptr_t end = (rule.from_frame_pointer ? at->frame_pointer : at->sp) + rule.frame_size;
    uintptr_t slot = arch_return_slot(rule, end);
    if (rule.kind != ARCH_RULE_STEP || !at->sp || end < at->sp || (slot && end == at->sp))
        return false;
    if (rule.frame_pointer_offset)
        at->frame_pointer = peek_word(end + rule.frame_pointer_offset);
    at->pc = arch_code_address(slot ? peek_word(slot) : at->link);
    at->link = 0;
    at->sp = end;
    return true;
}

/* Whether a walk from there meets only functions, for some frames or up to the thread's start. */
static bool leads_on(struct walk_start at, bool may_lock) {
    enum { FRAMES_TO_TRUST = 5 };
    for (int i = 0; i < FRAMES_TO_TRUST; i++) {
        struct rule_search found = search_at(at.pc, may_lock);
        if (!found.function || !follow(&at, found.rule))
            return found.function && found.rule.kind == ARCH_RULE_LAST;
    }
    return true;
}

/* The kernel does not tell a sleeper's frame pointer. The search for it starts past the function's
 * locals, since those may still hold the frames of earlier calls. */
static uintptr_t find_frame_pointer(struct walk_start at, uintptr_t function, bool may_lock) {
    enum { MOST_PUSHED_WORDS = 12 };
    unsigned char code[256];
    size_t size = at.pc - function < sizeof code ? at.pc - function : sizeof code;
    if (!peek(code, function, size))
        return 0;
    at.frame_pointer = at.sp + arch_locals_size(code, size);
    for (int i = 0; i < MOST_PUSHED_WORDS; i++, at.frame_pointer += sizeof(uintptr_t))
        if (leads_on(at, may_lock))
            return at.frame_pointer;
    return 0;
}

static bool step_out(struct walk_start *at, bool may_lock) {
    struct rule_search found = search_at(at->pc, may_lock);
    if (found.rule.from_frame_pointer && !at->frame_pointer)
        at->frame_pointer = find_frame_pointer(*at, found.function, may_lock);
    return follow(at, found.rule);
}

/* The kernel does not tell a sleeper's link register, so the caller of a function that never saved
 * it stays unknown. That caller's frame usually starts with the registers for the next step. */
static void pass_unknown_caller(struct walk_start *at, bool may_lock) {
    struct walk_start next = {.pc = arch_code_address(peek_word(at->sp + sizeof(uintptr_t))),
                              .frame_pointer = peek_word(at->sp)};
    struct arch_unwind_rule rule = search_at(next.pc, may_lock).rule;
    next.sp = next.frame_pointer - rule.frame_pointer_offset - rule.frame_size;
    bool fits = rule.frame_pointer_offset && next.sp > at->sp && leads_on(next, may_lock);
    *at = fits ? next : (struct walk_start){0};
}

unsigned other_thread_walk(struct walk_start at, bool may_lock,
                           code_place frames[MOST_NATIVE_FRAMES]) {
    unsigned count = 0;
    /* A libgcc that was built for glibc before 2.35 walks the loader's list itself. */
    bool never_waited = object_list_never_waits;
    object_list_never_waits = !may_lock;
    while (at.pc && count < MOST_NATIVE_FRAMES) {
        const struct module *module = may_lock ? module_at(at.pc - 1) : module_if_known(at.pc - 1);
        if (!module)
            break;
        frames[count++] = (code_place)module->id << PLACE_OFFSET_BITS | (at.pc - module->base);
        if (!step_out(&at, may_lock))
            break;
        if (at.pc == UNKNOWN_LINK)
            pass_unknown_caller(&at, may_lock);
    }
    object_list_never_waits = never_waited;
    return count;
}

unsigned other_thread_walk_asleep(pid_t thread, bool may_lock,
                                  code_place frames[MOST_NATIVE_FRAMES]) {
    if (thread == syscall(SYS_gettid))
        return 0;
    struct walk_start before = start_of_sleeper(thread);
    unsigned count = other_thread_walk(before, may_lock, frames);
    struct walk_start after = count ? start_of_sleeper(thread) : before;
    return after.pc == before.pc && after.sp == before.sp ? count : 0;
}

void footholds_note(struct footholds *footholds, struct walk_start at,
                    const struct walker *walker) {
    while (at.pc && walker_covers(walker, at.sp) && footholds->count < LENGTH(footholds->frames)) {
        footholds->frames[footholds->count++] = at;
        if (!step_out(&at, false))
            break;
    }
}

static int are_in_one_function(struct dl_phdr_info *first, size_t size, void *data) {
    (void)first, (void)size;
    void **pcs = data, *function = _Unwind_FindEnclosingFunction(pcs[0]);
    return function && function == _Unwind_FindEnclosingFunction(pcs[1]) ? 1 : -1;
}

/* Most calls of one function put their return addresses in the same place. */
unsigned other_thread_walk_running(const struct footholds *footholds,
                                   code_place frames[MOST_NATIVE_FRAMES]) {
    for (unsigned i = footholds->count; i-- > 0;) {
        struct walk_start at = footholds->frames[i];
        uintptr_t pc = peek_word(arch_return_slot_of(at.sp));
        if (pc == at.pc)
            continue;
        if (!pc || dl_iterate_phdr(are_in_one_function, (void *[]){(void *)at.pc, (void *)pc}) < 0)
            return 0;
        at.pc = pc;
        return other_thread_walk(at, true, frames);
    }
    return 0;
}
