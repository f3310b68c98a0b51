/* The processes of a merged report, side by side. */
#include "html/markup.h"
#include "report/text/processes.h"

enum { MOST_BARS = 256, MOST_IN_OPEN_TABLE = 8, MOST_TABLE_ROWS = 2048 };

/* A tenth above the median is more than ranks differ by chance. */
static bool stands_out(int64_t value, struct spread spread) {
    return (double)value > 1.1 * (double)spread.median;
}

/* Past MOST_BARS, a bar is the highest of several neighbours, so that no odd one is lost. */
static void add_bars(const struct writer *writer, const struct process_measure *measure,
                     struct spread spread) {
    const struct process_row *all = writer->report->processes.items;
    size_t count = writer->report->processes.count, step = (count - 1) / MOST_BARS + 1;
    MARKUP(writer, "<div class=\"strip\"><p>{}<br><span class=\"quiet\">up to {}</span></p><div>",
           measure->name, measure->format(spread.highest).text);
    for (size_t start = 0; start < count; start += step) {
        const struct process_row *highest = &all[start];
        for (size_t i = start; i < start + step && i < count; i++)
            if (measure_of(&all[i], measure) > measure_of(highest, measure))
                highest = &all[i];
        int64_t value = measure_of(highest, measure);
        MARKUP(writer, "<i class=\"{}\" style=\"height:{}%\" title=\"{} on {}: {}\"></i>",
               stands_out(value, spread) ? "odd" : "usual",
               as_decimal(writer, percentage((double)value, (double)spread.highest)),
               process_label(writer, highest), highest->host, measure->format(value).text);
    }
    MARKUP(writer, "</div></div>\n");
}

static void add_process(const struct writer *writer, const struct process_row *process,
                        const struct spread *spreads) {
    const char *ending = unusual_ending(writer, process);
    MARKUP(writer,
           "<tr><th title=\"{}, pid {}\">{}</th><th>{}</th><td class=\"{}\">{}</td>"
           "<td class=\"{}\">{}</td><td class=\"{}\">{}</td>",
           process->program, as_integer(writer, process->pid), process_label(writer, process),
           process->host, ending ? "odd" : "", ending ? ending : process->ending,
           process->faults > 0 ? "odd" : "", as_count(writer, process->faults),
           process->errors > 0 ? "odd" : "", as_count(writer, process->errors));
    for (size_t i = 0; i < PROCESS_MEASURE_COUNT; i++) {
        int64_t value = measure_of(process, &process_measures[i]);
        MARKUP(writer, "<td class=\"{}\">{}</td>", stands_out(value, spreads[i]) ? "odd" : "",
               process_measures[i].format(value).text);
    }
    MARKUP(writer, "</tr>\n");
}

static void add_table(const struct writer *writer, const struct spread *spreads) {
    size_t count = writer->report->processes.count;
    struct writer limited = *writer;
    if (limited.style.most_rows < MOST_TABLE_ROWS)
        limited.style.most_rows = MOST_TABLE_ROWS;
    MARKUP(writer,
           "<details class=\"more\"{}><summary>Each process</summary><table><tr><th>Process</th>"
           "<th>Host</th><td>Ending</td><td>Faults</td><td>Errors</td>",
           count <= MOST_IN_OPEN_TABLE ? " open" : "");
    for (size_t i = 0; i < PROCESS_MEASURE_COUNT; i++)
        MARKUP(writer, "<td>{}</td>", process_measures[i].name);
    MARKUP(writer, "</tr>\n");
    for (size_t i = 0; i < count && i < limited.style.most_rows; i++)
        add_process(writer, &writer->report->processes.items[i], spreads);
    MARKUP(writer, "</table>");
    add_omitted(&limited, count);
    MARKUP(writer, "</details>\n");
}

void add_ranks(const struct writer *writer) {
    const struct process_row *all = writer->report->processes.items;
    size_t count = writer->report->processes.count;
    struct spread spreads[PROCESS_MEASURE_COUNT];
    if (count < 2)
        return;
    open_section(writer, "processes", "Processes");
    MARKUP(writer, "<dl>");
    standout_list list = standouts(writer);
    LIST_EACH (standout, list)
        MARKUP(writer, "<dt>{}</dt><dd>{}</dd>", standout->title, standout->text);
    MARKUP(writer, "</dl>\n");
    for (size_t i = 0; i < PROCESS_MEASURE_COUNT; i++) {
        spreads[i] = spread_of(writer, &process_measures[i]);
        if (count > MOST_IN_OPEN_TABLE && spreads[i].highest > 0)
            add_bars(writer, &process_measures[i], spreads[i]);
    }
    if (count > MOST_IN_OPEN_TABLE)
        MARKUP(writer, "<p class=\"ends quiet\"><span>{}</span><span>{}</span></p>\n",
               process_label(writer, all), process_label(writer, &all[count - 1]));
    add_table(writer, spreads);
    close_section(writer);
}
