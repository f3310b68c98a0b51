/* A kernel fault, as its core dump tells it. */
#include "base/environment.h"
#include "base/options.h"
#include "collect/collect.h"
#include "failures/asserts.h"
#include "failures/dump_file.h"
#include "gpu/kernels.h"
#include "record/session.h"
#include "stack/origin.h"
#include "streams/fingerprints.h"
#include "streams/suspects.h"
#include "table/table.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *read_dump(struct arena *arena, const char *path, struct dumped_fault *fault) {
    struct stat file = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return "cannot be opened";
    size_t size = fstat(descriptor, &file) == 0 ? (size_t)file.st_size : 0;
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (bytes == MAP_FAILED)
        return size ? "is too large to read in a few seconds" : "is cut short";
    const char *problem =
        core_dump_read(arena, (struct bytes){bytes, size}, clock_ns() + 4 * SECOND, fault);
    munmap(bytes, size);
    return problem;
}

static bool is_users_source(const char *file) {
    return !is_wrapper_source(file) &&
           (!ends_with(file, ".py") || python_file_provenance(file).origin == ORIGIN_PROGRAM);
}

static void add_access(struct arena *arena, struct fault_row *row, symbol_list place) {
    struct location at = {0};
    bool has_lines = false;
    LIST_EACH (symbol, place) {
        has_lines |= symbol->file != NULL;
        *LIST_ADD(arena, at.stack) = (struct frame){
            .function = demangle(arena, symbol->function),
            .file = symbol->file,
            .line = symbol->file ? symbol->line : UNKNOWN,
            .offset = UNKNOWN,
            .user = symbol->file && is_users_source(symbol->file),
        };
    }
    LIST_EACH (frame, at.stack)
        at.site = !at.site && frame->user ? frame : at.site;
    if (has_lines)
        *LIST_ADD(arena, row->related) = (struct related_row){RELATED_ACCESS, NULL, UNKNOWN, 1, at};
}

static const char *describe_threads(struct arena *arena, const struct dumped_fault *fault) {
    const unsigned *thread = fault->thread_index, *block = fault->block_index;
    return arena_printf(arena, "%sthread (%u,%u,%u) of block (%u,%u,%u)",
                        fault->has_thread ? "" : "the warp that starts at ", thread[0], thread[1],
                        thread[2], block[0], block[1], block[2]);
}

static bool is_one_line(struct collector *collector, candidate_list candidates) {
    LIST_EACH (candidate, candidates)
        if (site_key_of(locate(collector, candidate->work->key.line)) !=
            site_key_of(locate(collector, candidates.items->work->key.line)))
            return false;
    return candidates.count > 0;
}

static void add_suspects(struct collector *collector, struct fault_row *row, const char *kernel,
                         candidate_list candidates) {
    LIST_EACH (candidate, candidates) {
        if (row->suspects.count >= MOST_SUSPECTS) {
            row->suspects_omitted += candidate->count;
            continue;
        }
        add_suspect(collector, &row->suspects,
                    &(struct suspect){kernel, candidate->work->key.line, candidate->history,
                                      .count = candidate->count});
        if (candidate->history && candidate->history->context && candidates.count == 1)
            row->device = known_device(candidate->history->context->device);
    }
}

/* Among lines that the dump cannot tell apart, what spoke against one before still does. */
static void rank_as_before(struct arena *arena, launch_list *rows, launch_list before) {
    launch_list ranked = {0};
    LIST_EACH (earlier, before) {
        LIST_EACH (row, *rows) {
            if (!earlier->evidence || row->evidence || !same_text(row->kernel, earlier->kernel) ||
                site_key_of(&row->at) != site_key_of(&earlier->at))
                continue;
            row->evidence = earlier->evidence;
            row->reason = earlier->reason;
            row->related = earlier->related;
            *LIST_ADD(arena, ranked) = *row;
        }
    }
    LIST_EACH (row, *rows)
        if (!row->evidence)
            *LIST_ADD(arena, ranked) = *row;
    *rows = ranked;
}

static void name_launch(struct collector *collector, struct fault_row *row,
                        const struct dumped_fault *fault, int64_t begun_ns) {
    /* A kernel whose faulting warp exited has finished, well before the dump began. */
    int64_t trusted_ns = begun_ns - (fault->has_launch ? 0 : SECOND);
    struct candidates found = fingerprints_match(collector->arena, fault, trusted_ns);
    row->kernel = demangle(collector->arena, fault->kernel);
    launch_list before = row->suspects;
    row->suspects = (launch_list){0};
    row->suspects_omitted = 0;
    row->at = (struct location){0};
    row->certain = found.is_complete && is_one_line(collector, found.launches);
    add_suspects(collector, row, fault->kernel, found.launches);
    if (!found.is_complete || found.launches.count == 0)
        add_suspects(collector, row, fault->kernel, found.graphs);
    rank_as_before(collector->arena, &row->suspects, before);
    if (row->suspects.items && (row->certain || row->suspects.count == 1))
        row->at = row->suspects.items->at;
    bool is_in_graph = row->certain;
    LIST_EACH (launch, found.launches)
        is_in_graph &= launch->is_captured;
    if (!is_in_graph)
        return;
    *LIST_ADD(collector->arena, row->related) =
        (struct related_row){RELATED_CAPTURED, NULL, UNKNOWN, 1, row->at};
    if (is_one_line(collector, found.graphs))
        row->at = *locate(collector, found.graphs.items->work->key.line);
}

/* The other related places explain a guess, which the dump replaces. */
static void keep_only_sighting(struct fault_row *row) {
    size_t kept = 0;
    LIST_EACH (related, row->related)
        if (related->role == RELATED_SEEN)
            row->related.items[kept++] = *related;
    row->related.count = kept;
}

static bool is_never_healthy(const struct context *context) {
    (void)context;
    return false;
}

/* Usually no call has returned the fault, since the driver ends the process first. */
static void record_fault(struct arena *arena, const struct dumped_fault *fault) {
    int code = fault->status          ? fault->status
               : asserts_first(arena) ? CUDA_ERROR_ASSERT
                                      : CUDA_ERROR_LAUNCH_FAILED;
    if (!intern_first(&fault_table))
        fault_add(&(struct sighting){.code = code,
                                     .name = status_name(API_RUNTIME, code),
                                     .device = NO_DEVICE,
                                     .time_ns = clock_ns() - session.start_ns},
                  (struct fault_clues){is_never_healthy, kernels_unloads});
}

static void collect_dumped_fault(struct collector *collector, struct dump_file file) {
    struct arena *arena = collector->arena;
    struct dumped_fault fault = {0};
    const char *problem = read_dump(arena, file.path, &fault);
    /* The user can also trigger a dump of a healthy job, after which the driver aborts too. */
    bool implies_fault = !same_text(process_variable("CUDA_ENABLE_USER_TRIGGERED_COREDUMP"), "1");
    /* Recording takes locks. One beyond the report's own is held below a signal handler. */
    if ((!problem || implies_fault) && locks_held <= 1)
        record_fault(arena, &fault);
    collect_faults(collector);
    if (problem)
        add_note(collector, NOTE_LIMIT, "The GPU's core dump %s, so the report does without it.",
                 problem);
    size_t count = collector->report->faults.count;
    struct fault_row *row = count ? &collector->report->faults.items[count - 1] : NULL;
    if (row && problem && !row->seen_by && !row->condition) {
        row->code = UNKNOWN;
        row->name = "a kernel fault";
    }
    if (!row || problem)
        return;
    row->exception = fault.exception;
    row->threads = fault.has_launch ? describe_threads(arena, &fault) : NULL;
    if (fault.kernel)
        keep_only_sighting(row);
    add_access(arena, row, fault.place);
    if (fault.kernel)
        name_launch(collector, row, &fault, file.begun_ns);
}

void collect_faults_with_dump(struct collector *collector) {
    const struct ending *ending = collector->ending;
    bool is_aborting = ending->how == ENDING_SIGNAL && ending->signal == SIGABRT;
    bool is_last = ending->how != ENDING_RUNNING;
    struct dump_file file = is_last ? dump_file_find(is_aborting) : (struct dump_file){0};
    if (file.path)
        collect_dumped_fault(collector, file);
    else
        collect_faults(collector);
    const char *kept = is_last ? dump_file_finish(is_aborting) : NULL;
    if (kept)
        add_note(collector, NOTE_HINT,
                 "To open the GPU's core dump: cuda-gdb -ex 'target cudacore %s'", kept);
    if (dump_file_problem())
        add_note(collector, NOTE_LIMIT, "on_fault=dump was off: %s", dump_file_problem());
}
