#include "commands/commands.h"
#include "formats/formats.h"
#include "load/load.h"
#include "terminal/terminal.h"

#include <unistd.h>

enum { OUTPUT, ROWS };

static const struct flag flags[] = {
    [OUTPUT] = {"output", 'o', "FILE", "Write to FILE instead of standard output."},
    [ROWS] = {"rows", 0, "N", "Keep up to N rows of each list (default 100)."},
};

static int perform(struct arena *arena, struct arguments *arguments) {
    struct text out = {.arena = arena};
    const char *output = NULL;
    size_t most_rows = PAGE_ROWS;
    for (int flag; (flag = next_flag(arguments)) >= 0;) {
        if (flag == OUTPUT)
            output = arguments->value;
        else
            most_rows = flag_rows(arguments);
    }
    if (arguments->count == 0)
        fail_usage(arguments, "name a report, or a folder of them");
    if (!output && isatty(STDOUT_FILENO))
        fail_usage(arguments, "name the page to write, as in -o report.html");
    report_write_html(&out, load_operands(arena, arguments->words, arguments->count, output),
                      most_rows);
    deliver_text(output, &out);
    return 0;
}

const struct command html_command = {
    .name = "html",
    .summary = "Turn saved reports into one page that works offline.",
    .usage = "[options] FILE|FOLDER... -o report.html",
    .description = "Writes a report saved as JSON as one self-contained page. Several files, or a\n"
                   "folder's *.json, are merged. The file - is standard input.",
    .flags = flags,
    .flag_count = LENGTH(flags),
    .perform = perform,
};
