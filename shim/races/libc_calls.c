#include "races/libc_calls.h"

#include "base/clock.h"
#include "races/protections.h"
#include "support/dynamic.h"
#include "support/loader.h"
#include "support/own_thread.h"
#include "support/process.h"
#include "support/tasks.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What a function does with memory. Its buffer and the size are two arguments in a row. */
enum use {
    READS_BUFFER,  /* (file, buffer, bytes) */
    FILLS_BUFFER,  /* the same */
    READS_ITEMS,   /* (buffer, size, count) */
    FILLS_ITEMS,   /* the same */
    FILLS_CHECKED, /* (buffer, capacity, size, count) */
    USES_ANY,      /* through lists, or later on */
    REMAPS,        /* (address, bytes) */
    SETS_MASK,     /* (how, signals) */
    IS_SYSCALL,
};

/* clang-format off */
#define FUNCTIONS(X)                                                                              \
    X(write, READS_BUFFER) X(pwrite, READS_BUFFER) X(pwrite64, READS_BUFFER)                      \
    X(send, READS_BUFFER) X(sendto, READS_BUFFER)                                                 \
    X(read, FILLS_BUFFER) X(pread, FILLS_BUFFER) X(pread64, FILLS_BUFFER)                         \
    X(recv, FILLS_BUFFER) X(recvfrom, FILLS_BUFFER)                                               \
    X(__read_chk, FILLS_BUFFER) X(__pread_chk, FILLS_BUFFER) X(__pread64_chk, FILLS_BUFFER)       \
    X(__recv_chk, FILLS_BUFFER) X(__recvfrom_chk, FILLS_BUFFER)                                   \
    X(fwrite, READS_ITEMS) X(fwrite_unlocked, READS_ITEMS)                                        \
    X(fread, FILLS_ITEMS) X(fread_unlocked, FILLS_ITEMS)                                          \
    X(__fread_chk, FILLS_CHECKED) X(__fread_unlocked_chk, FILLS_CHECKED)                          \
    X(readv, USES_ANY) X(preadv, USES_ANY) X(preadv64, USES_ANY) X(preadv2, USES_ANY)             \
    X(preadv64v2, USES_ANY) X(writev, USES_ANY) X(pwritev, USES_ANY) X(pwritev64, USES_ANY)       \
    X(pwritev2, USES_ANY) X(pwritev64v2, USES_ANY) X(vmsplice, USES_ANY) X(getrandom, USES_ANY)   \
    X(recvmsg, USES_ANY) X(recvmmsg, USES_ANY) X(sendmsg, USES_ANY) X(sendmmsg, USES_ANY)         \
    X(process_vm_readv, USES_ANY) X(process_vm_writev, USES_ANY)                                  \
    X(aio_read, USES_ANY) X(aio_read64, USES_ANY) X(aio_write, USES_ANY)                          \
    X(aio_write64, USES_ANY)                                                                      \
    X(mprotect, REMAPS) X(munmap, REMAPS) X(mremap, REMAPS)                                       \
    X(sigprocmask, SETS_MASK) X(pthread_sigmask, SETS_MASK) X(syscall, IS_SYSCALL)
/* clang-format on */

#define INDEX(name, use) INDEX_OF_##name,
enum { FUNCTIONS(INDEX) FUNCTION_TOTAL };

/* None of them has more arguments, or any but integers and pointers. */
enum { MOST_ARGUMENTS = 7 };
typedef long libc_function(long, long, long, long, long, long, long);
static _Atomic(libc_function *) originals[FUNCTION_TOTAL];

static bool blocks_faults(uint64_t mask) {
    return mask >> (SIGSEGV - 1) & 1;
}

/* Under Python, packages block every signal in threads that never touch a tensor. */
static atomic_bool has_blocking_thread;

static bool may_kill_thread(void) {
    return has_blocking_thread && !modules_python;
}

static void before_mask(int how, const uint64_t *mask) {
    if (how == SIG_UNBLOCK || !mask || !blocks_faults(*mask) || thread_is_in_call())
        return;
    has_blocking_thread = true;
    if (may_kill_thread())
        protections_stop();
}

static long forward(size_t index, const long *a) {
    arch_finish_loads(); /* the original was stored before the slot that led the caller here */
    return originals[index](a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
}

/* The access counts only if the call went that far: a read may end at once. */
APART static long transfer(size_t index, enum use use, const long *arguments,
                           const struct arch_return_point *caller) {
    bool has_items = use != READS_BUFFER && use != FILLS_BUFFER;
    const long *sizes = arguments + (use == READS_ITEMS || use == FILLS_ITEMS ? 1 : 2);
    uintptr_t buffer = (uintptr_t)arguments[!has_items], unit = has_items ? (size_t)sizes[0] : 1;
    struct pages range = {buffer, buffer + unit * (size_t)sizes[has_items]};
    struct early_access early = protections_admit(range, use != READS_BUFFER && use != READS_ITEMS);
    long count = forward(index, arguments);
    if (early.address && count > 0 && buffer + unit * (size_t)count > early.address) {
        struct arch_registers at = arch_caller(caller);
        protections_report(
            &early,
            (struct walk_start){.pc = at.pc, .sp = at.sp, .frame_pointer = at.frame_pointer});
    }
    return count;
}

static long remap(size_t index, const long *arguments, const long *range_at) {
    struct pages range = {(uintptr_t)range_at[0], (uintptr_t)range_at[0] + (size_t)range_at[1]};
    protections_lift(range);
    long result = forward(index, arguments);
    if (index != INDEX_OF_munmap)
        host_blocks_doubt(range);
    return result;
}

APART static long run(size_t index, enum use use, const long *arguments,
                      const struct arch_return_point *caller) {
    long number = use == IS_SYSCALL ? arguments[0] : -1;
    if (use == REMAPS || number == SYS_mprotect)
        return remap(index, arguments, arguments + (use == IS_SYSCALL));
    if (use == SETS_MASK)
        before_mask((int)arguments[0], (const uint64_t *)arguments[1]);
    else if (use < USES_ANY && protections_exist())
        return transfer(index, use, arguments, caller);
    else if (use >= USES_ANY && number != SYS_futex && number != SYS_gettid)
        protections_lift(ALL_PAGES);
    return forward(index, arguments);
}

#define DEFINE(name, use)                                                                       \
    BEFORE_SANITIZERS static long around_##name(long a, long b, long c, long d, long e, long f, \
                                                long g) {                                       \
        const long arguments[MOST_ARGUMENTS] = {a, b, c, d, e, f, use == IS_SYSCALL ? g : 0};   \
        return run(INDEX_OF_##name, use, arguments, ARCH_OWN_RETURN_POINT);                     \
    }
FUNCTIONS(DEFINE)

#define ROW(name, use) {#name, around_##name},
static const struct {
    const char *name;
    libc_function *replacement;
} functions_to_watch[FUNCTION_TOTAL] = {FUNCTIONS(ROW)};

/* Rewriting imports. */

static atomic_ullong loads_watched;

static int read_loads(struct dl_phdr_info *object, size_t size, void *loads) {
    (void)size;
    *(unsigned long long *)loads = object->dlpi_adds;
    return 1;
}

/* A slot that is not bound yet leads into its own object. One that leads elsewhere than to the
 * original belongs to another interposer. */
static void rewrite(const struct dl_phdr_info *object, const char *name, void **slot) {
    for (size_t i = 0; i < FUNCTION_TOTAL; i++) {
        void *original = (void *)originals[i];
        if (name[0] == functions_to_watch[i].name[0] && original &&
            strcmp(name, functions_to_watch[i].name) == 0 &&
            (*slot == original || object_contains(object, (uintptr_t)*slot)))
            object_write_slot(object, slot, (void *)functions_to_watch[i].replacement);
    }
}

/* Stops if an object was loaded meanwhile: the loader may still be relocating it. */
static int rewrite_object(struct dl_phdr_info *object, size_t size, void *loads) {
    (void)size;
    struct dynamic dynamic;
    if (object->dlpi_adds != *(unsigned long long *)loads)
        return 1;
    enum origin origin = module_provenance(object->dlpi_name).origin;
    if (origin == ORIGIN_CUDA || origin == ORIGIN_TOOL || object_contains(object, (uintptr_t)run) ||
        object_contains(object, (uintptr_t)originals[INDEX_OF_read]) ||
        !dynamic_read(object, &dynamic))
        return 0;
    for (size_t table = 0; table < LENGTH(dynamic.relocations); table++) {
        for (size_t i = 0; i < dynamic.relocations[table].count; i++) {
            const ElfW(Rela) *item = &dynamic.relocations[table].items[i];
            const ElfW(Sym) *symbol = &dynamic.symbols[ELF64_R_SYM(item->r_info)];
            if (arch_fills_slot(ELF64_R_TYPE(item->r_info)) && symbol->st_shndx == SHN_UNDEF)
                rewrite(object, dynamic.strings + symbol->st_name,
                        (void **)(dynamic.base + item->r_offset));
        }
    }
    return 0;
}

/* The lookups also wait for a dlopen that another thread has under way. A function that an object
 * ahead of the shim defines is left alone, since that may be the executable's stub for its slot. */
static void rewrite_all(void) {
    unsigned long long loads = 0;
    dl_iterate_phdr(read_loads, &loads);
    for (size_t i = 0; i < FUNCTION_TOTAL; i++) {
        void *next = loader_find(RTLD_NEXT, functions_to_watch[i].name);
        if (next && next == loader_find(RTLD_DEFAULT, functions_to_watch[i].name))
            originals[i] = (libc_function *)next;
    }
    if (dl_iterate_phdr(rewrite_object, &loads) != 0)
        return;
    host_blocks_doubt(ALL_PAGES);
    loads_watched = loads;
}

static bool imports_are_rewritten(void) {
    static PER_PROCESS struct helper_task task;
    unsigned long long loads = 0;
    dl_iterate_phdr(read_loads, &loads);
    return loads == loads_watched ||
           (own_thread_run(&task, rewrite_all, SECOND) && loads == loads_watched);
}

static bool thread_blocks_faults(pid_t id) {
    char status[2048];
    const char *line =
        task_read(id, "status", status, sizeof status) ? strstr(status, "\nSigBlk:") : NULL;
    return line && blocks_faults(strtoull(line + strlen("\nSigBlk:"), NULL, 16));
}

/* This one has all signals blocked while the shim starts. */
static void look_at_other_threads(void) {
    _Alignas(struct dirent64) char entries[4096];
    int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    long own = syscall(SYS_gettid), got;
    while (folder >= 0 && (got = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
        for (long at = 0; at < got; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            pid_t id = (pid_t)strtol(((struct dirent64 *)(entries + at))->d_name, NULL, 10);
            if (id > 0 && id != own && thread_blocks_faults(id))
                has_blocking_thread = true;
        }
    }
    if (folder >= 0)
        close(folder);
}

static bool this_thread_blocks_faults(void) {
    uint64_t mask = 0;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    return blocks_faults(mask);
}

/* Rewriting starts a thread. In a child that was forked from CUDA, that waits for a first copy. */
void libc_calls_start(void) {
    look_at_other_threads();
    if (!process.forked_from_cuda)
        imports_are_rewritten();
}

bool libc_calls_are_watched(void) {
    return !may_kill_thread() && !this_thread_blocks_faults() && imports_are_rewritten();
}
