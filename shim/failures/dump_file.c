#include "failures/dump_file.h"

#include "base/options.h"
#include "gpu/driver.h"
#include "record/threads.h"
#include "streams/history.h"
#include "support/console.h"
#include "support/keep_errno.h"
#include "support/process.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DRIVERS_PATH_SIZE = 1024 };

PER_PROCESS bool dump_is_expected;

static PER_PROCESS struct {
    char path[DRIVERS_PATH_SIZE];
    /* The shim's own dump has a private folder. A descriptor would not do, since the program may
     * reuse its number, and neither would a file, since the folder's time tells when it began. */
    char folder[DRIVERS_PATH_SIZE - sizeof "/dump"];
    char kept_as[PATH_SIZE];
    struct stat earlier;   /* what the user's path held at the start */
    bool aborts, is_users; /* the second: it would be written without the shim too */
    const char *problem;
} dump;

/* Leaves the value as it is if the driver does not know the setting. */
static void get(CUcoredumpSettings setting, void *value, size_t size) {
    DRIVER_CALL(cuCoredumpGetAttributeGlobal, setting, value, &size);
}

static bool set(CUcoredumpSettings setting, void *value, size_t size) {
    return DRIVER_OK(cuCoredumpSetAttributeGlobal, setting, value, &size);
}

static bool is_under_cuda_gdb(void) {
    char text[512], path[48];
    const char *field = read_small_file("/proc/self/status", text, sizeof text) > 0
                            ? strstr(text, "TracerPid:")
                            : NULL;
    long tracer = field ? strtol(field + strlen("TracerPid:"), NULL, 10) : 0;
    snprintf(path, sizeof path, "/proc/%ld/comm", tracer);
    return tracer && read_small_file(path, text, sizeof text) > 0 && starts_with(text, "cuda-gdb");
}

static bool has_other_tool(void) {
    return process_variable("CUDA_INJECTION64_PATH") ||
           process_variable("NV_COMPUTE_PROFILER_PERFWORKS_DIR") ||
           process_variable("NV_SANITIZER_INJECTION_PORT_BASE") || is_under_cuda_gdb();
}

static bool driver_will_abort(void) {
    unsigned flags = 0;
    bool aborts = true;
    get(CU_COREDUMP_GENERATION_FLAGS, &flags, sizeof flags);
    get(CU_COREDUMP_TRIGGER_HOST, &aborts, sizeof aborts);
    return aborts && !(flags & CU_COREDUMP_SKIP_ABORT);
}

/* A dump to keep is written beside its final place, so that it only has to be renamed. */
static bool make_folder(void) {
    const char *parent = process_variable("TMPDIR");
    parent = parent && parent[0] == '/' ? parent : "/tmp";
    if (options.keep_dump[0] && (!choose_path(options.keep_dump, process.directory, dump.kept_as) ||
                                 path_is_stream(dump.kept_as)))
        return false;
    int length =
        options.keep_dump[0]
            ? snprintf(dump.folder, sizeof dump.folder, "%s.XXXXXX", dump.kept_as)
            : snprintf(dump.folder, sizeof dump.folder, "%s/cudatrace-dump.XXXXXX", parent);
    /* The driver would expand a percent sign. */
    if ((size_t)length >= sizeof dump.folder || strchr(dump.folder, '%') || !mkdtemp(dump.folder)) {
        dump.folder[0] = '\0';
        return false;
    }
    snprintf(dump.path, sizeof dump.path, "%s/dump", dump.folder);
    return true;
}

static void remove_folder(void) {
    if (dump.folder[0])
        rmdir(dump.folder);
}

/* Returns what prevents it, or NULL. The driver refuses to change what the environment has set. */
static const char *enable(void) {
    static const char refused[] = "the driver refused to write core dumps.";
    unsigned flags = CU_COREDUMP_LIGHTWEIGHT_FLAGS;
    bool yes = true;
    if (!options.signals)
        return "under signals=0 the driver would end the process without a report.";
    if (has_other_tool())
        return "the driver writes no core dump beside a CUDA debugger or profiler.";
    if (!driver_will_abort())
        return "the environment tells the driver not to abort after a core dump, which would hide "
               "the fault from the program.";
    if (!dump.path[0] && !make_folder())
        return options.keep_dump[0] ? "keep_dump must name a file in a folder that can be written."
                                    : "no folder can be made for the dump. Set TMPDIR.";
    if (dump.folder[0] && !set(CU_COREDUMP_FILE, dump.path, strlen(dump.path)))
        return refused;
    if (!set(CU_COREDUMP_GENERATION_FLAGS, &flags, sizeof flags))
        set(CU_COREDUMP_LIGHTWEIGHT, &yes, sizeof yes); /* before CUDA 12.5 */
    return set(CU_COREDUMP_ENABLE_ON_EXCEPTION, &yes, sizeof yes) ? NULL : refused;
}

/* The driver's own choice of name holds the time of the fault, so it could not be found. */
static bool name_users_dump(void) {
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    int length = snprintf(dump.path, sizeof dump.path, "%s/core_%lld_%s_%d.nvcudmp",
                          process.directory, (long long)time(NULL), host, process.pid);
    return (size_t)length < sizeof dump.path && !strchr(dump.path, '%') &&
           set(CU_COREDUMP_FILE, dump.path, (size_t)length);
}

static void prepare(void) {
    bool is_wanted = options.on_fault == ON_FAULT_DUMP;
    if (!is_wanted && !process_variable("CUDA_ENABLE_COREDUMP_ON_EXCEPTION"))
        return;
    get(CU_COREDUMP_ENABLE_ON_EXCEPTION, &dump.is_users, sizeof dump.is_users);
    get(CU_COREDUMP_FILE, dump.path, sizeof dump.path);
    if (dump.is_users)
        dump_is_expected = dump.path[0] || name_users_dump();
    else if (is_wanted)
        dump_is_expected = !(dump.problem = enable());
    if (dump.problem) {
        remove_folder();
        dump.folder[0] = '\0';
        console_warn("on_fault=dump is off: %s", dump.problem);
    }
    dump.aborts = dump_is_expected && driver_will_abort();
    stat(dump.path, &dump.earlier);
}

COLD void dump_file_prepare(void) {
    static PER_PROCESS struct lock preparing;
    static PER_PROCESS bool is_prepared;
    KEEP_ERRNO;
    lock_take(&preparing);
    if (!is_prepared)
        prepare();
    is_prepared = true;
    lock_release(&preparing);
}

const char *dump_file_problem(void) {
    return dump.problem;
}

static int64_t time_of_change(const struct stat *file) {
    return file->st_mtim.tv_sec * SECOND + file->st_mtim.tv_nsec - clock_read_ns(CLOCK_REALTIME) +
           clock_ns();
}

/* Several processes may have been given one name, and one that fails makes its peers abort too. The
 * driver aborts right after writing, on a thread that has made no CUDA call. */
static bool is_drivers_abort(const struct stat *file) {
    return !this_thread() && clock_ns() - time_of_change(file) < 60 * SECOND;
}

static bool has_dump(bool is_aborting, struct stat *file) {
    char pid[16];
    snprintf(pid, sizeof pid, "%d", process.pid);
    return dump_is_expected && getpid() == process.pid && stat(dump.path, file) == 0 &&
           S_ISREG(file->st_mode) &&
           memcmp(&file->st_mtim, &dump.earlier.st_mtim, sizeof file->st_mtim) != 0 &&
           (dump.folder[0] || strstr(basename(dump.path), pid) ||
            (is_aborting && is_drivers_abort(file)));
}

struct dump_file dump_file_find(bool is_aborting) {
    const int64_t longest_writing_ns = 60 * SECOND;
    struct stat file, folder;
    if (!has_dump(is_aborting, &file))
        return (struct dump_file){0};
    return (struct dump_file){dump.path, stat(dump.folder, &folder) == 0
                                             ? time_of_change(&folder)
                                             : time_of_change(&file) - longest_writing_ns};
}

/* The table of sections comes last. */
static bool is_complete(const struct stat *file) {
    Elf64_Ehdr header = {0};
    read_small_file(dump.path, (char *)&header, sizeof header);
    return header.e_shoff > 0 && header.e_shoff < (uint64_t)file->st_size;
}

static int64_t time_of_last_work(void) {
    int64_t latest_ns = 0;
    INTERN_EACH (const struct stream_history, history, history_table)
        latest_ns =
            MAX(latest_ns, history_has_unfinished(history, LAUNCHES) ? clock_ns()
                                                                     : LOAD(history->progress_ns));
    return latest_ns;
}

/* A kernel whose faulting warp has exited seems to succeed, some time before its dump begins. A
 * dump that only the user enabled may take minutes, and would not hold up the exit without the
 * shim. */
bool dump_file_await(void) {
    const int64_t until_dump_ns = 250 * MILLISECOND, until_abort_ns = 2 * SECOND,
                  longest_pause_ns = 30 * SECOND;
    static PER_PROCESS atomic_bool has_waited;
    KEEP_ERRNO;
    struct stat file;
    if (!dump.aborts || getpid() != process.pid)
        return false;
    off_t size = -1;
    for (int64_t end_ns = time_of_last_work() + until_dump_ns; !has_waited;) {
        if (has_dump(false, &file) && file.st_size != size) {
            size = file.st_size;
            int64_t patience_ns = is_complete(&file) ? until_abort_ns : longest_pause_ns;
            end_ns = clock_ns() + (options.on_fault == ON_FAULT_DUMP ? patience_ns : 0);
        }
        if (clock_ns() >= end_ns)
            has_waited = true;
        else
            nanosleep(&(struct timespec){.tv_nsec = 10 * MILLISECOND}, NULL);
    }
    return !dump.is_users && has_dump(false, &file);
}

const char *dump_file_finish(bool is_aborting) {
    struct stat file;
    const char *kept = has_dump(is_aborting, &file) ? dump.path : NULL;
    if (kept && dump.folder[0] && dump.kept_as[0]) {
        chmod(dump.path, S_IRUSR | S_IWUSR);
        kept = rename(dump.path, dump.kept_as) == 0 ? dump.kept_as : dump.path;
    } else if (dump.folder[0]) {
        unlink(dump.path);
        kept = NULL;
    }
    remove_folder();
    return kept;
}

void dump_file_resume(void) {
    /* A folder that exists may be another user's by now. */
    if (dump.folder[0] && mkdir(dump.folder, S_IRWXU) != 0) {
        dump.folder[0] = '\0';
        dump_is_expected = dump.aborts = false;
    }
}
