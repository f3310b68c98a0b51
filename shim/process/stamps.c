#include "process/stamps.h"

#include "base/instance.h"
#include "base/run_folder.h"
#include "support/console.h"
#include "support/output_file.h"
#include "support/run.h"

#include <errno.h>
#include <unistd.h>

static PER_PROCESS char started[PATH_SIZE];

static void stamp_ranks(int first, int end) {
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%s/%d-%d" RANKS_STAMP, run_folder(), first, end);
    if (first < end)
        make_stamp(path);
}

void stamp_rank(void) {
    struct place place = process_place();
    if (!run_folder() || place.rank < 0)
        return;
    stamp_ranks(place.rank, place.rank + 1);
    /* Ranks on other hosts report to another `cudatrace run`, so this one must not expect them. */
    if (place.launched_here > 0 && place.local_rank >= 0) {
        int first_here = place.rank - place.local_rank;
        stamp_ranks(0, first_here);
        stamp_ranks(first_here + place.launched_here, place.world_size);
    }
}

void stamp_started(void) {
    char host[65] = "", program[81];
    if (!run_folder())
        return;
    gethostname(host, sizeof host - 1);
    snprintf(program, sizeof program, "%s", base_name(program_invocation_name));
    snprintf(started, sizeof started, "%s/%d.%lld+%s.%d.%s@%s" STARTED_STAMP, run_folder(),
             process.pid, (long long)process.start_ns, own_instance().text, process_rank(), program,
             host);
    if (!make_stamp(started))
        console_warn("cannot write in %s: %s. cudatrace run will not know of process %d.",
                     run_folder(), error_text(errno), process.pid);
}

void stamp_remove_started(void) {
    if (started[0])
        unlink(started);
}
