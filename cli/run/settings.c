/* Which of the shim's options `run` serves itself, and what the processes are told. */
#include "run/run.h"
#include "terminal/terminal.h"

#include <stdio.h>
#include <stdlib.h>

void settings_read(struct arena *arena, struct settings *settings, const char *added) {
    const char *inherited = getenv("CUDATRACE_OPTIONS");
    struct text complaints = {.arena = arena};
    options_parse(&settings->options, added, &complaints);
    if (complaints.length) {
        fputs(complaints.data, stderr);
        fail("nothing was run: correct --options first");
    }
    /* The shim reports mistakes in the variable itself. Only an open quote is refused here, since
     * it would swallow the options that are added after it. */
    inherited = inherited ? inherited : "";
    options_parse(&settings->options, arena_printf(arena, "%s log=.", inherited), &complaints);
    if (!same_text(settings->options.log, "."))
        fail("nothing was run: a quote in CUDATRACE_OPTIONS never closes");
    settings->source = arena_printf(arena, "%s %s", inherited, added);
    options_parse(&settings->options, settings->source, &complaints);
}

bool is_per_process(const char *pattern) {
    for (const char *at = pattern; (at = strchr(at, '%')) && at[1]; at += 2)
        if (strchr("phr", at[1]))
            return true;
    return false;
}

const char *settings_for_processes(struct arena *arena, const struct settings *settings,
                                   const char *folder) {
    struct text out = {.arena = arena};
    char pattern[PATH_SIZE], quote = strchr(folder, '"') ? '\'' : '"';
    if (strchr(folder, quote) || !run_folder_pattern(folder, pattern))
        return NULL;
    text_printf(&out, "%s json=%c%s%c", settings->source + strspn(settings->source, " "), quote,
                pattern, quote);
    if (!is_per_process(settings->options.log))
        text_add(&out, " log=/dev/null");
    return out.data;
}
