/* The processes of a merged report, side by side. */
#include "formats/html/markup.h"
#include "report/text/processes.h"

enum { MOST_BARS = 256, MOST_IN_OPEN_TABLE = 8, MOST_TABLE_ROWS = 2048 };

static const struct process_measure failures[] = {
    {"Faults", NULL, offsetof(struct process_row, faults), format_count},
    {"Errors", NULL, offsetof(struct process_row, errors), format_count},
};

struct column {
    const struct process_measure *measure;
    struct spread spread;
    bool is_problem;
};
typedef LIST(struct column) column_list;

static column_list columns_of(const struct writer *writer) {
    column_list columns = {0};
    for (size_t i = 0; i < LENGTH(failures) + PROCESS_MEASURE_COUNT; i++) {
        bool is_failure = i < LENGTH(failures);
        const struct process_measure *measure =
            is_failure ? &failures[i] : &process_measures[i - LENGTH(failures)];
        bool is_leak = measure->offset == offsetof(struct process_row, leaked_bytes) ||
                       measure->offset == offsetof(struct process_row, leaked_handles);
        *LIST_ADD(writer->out->arena, columns) =
            (struct column){measure, spread_of(writer, measure), is_failure || is_leak};
    }
    return columns;
}

/* The lower half shows how much processes differ by chance. Of two, neither is the odd one. */
static const char *class_of(const struct writer *writer, const struct column *column,
                            int64_t value) {
    double median = (double)column->spread.median, excess = (double)value - median;
    if (column->is_problem)
        return value > 0 ? "bad" : "usual";
    bool is_odd = writer->report->processes.count > 2 && excess > median / 10 &&
                  excess > 5 * (median - (double)column->spread.lower_quartile);
    return is_odd ? "odd" : "usual";
}

/* Past MOST_BARS, a bar is the highest of several neighbours, so that no odd one is lost. */
static void add_bars(const struct writer *writer, const struct column *column) {
    const struct process_measure *measure = column->measure;
    struct spread spread = column->spread;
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
               class_of(writer, column, value),
               as_decimal(writer, percentage((double)value, (double)spread.highest)),
               process_label(writer, highest), highest->host, measure->format(value).text);
    }
    MARKUP(writer, "</div></div>\n");
}

static void add_process(const struct writer *writer, const struct process_row *process,
                        column_list columns) {
    const char *ending = unusual_ending(writer, process);
    MARKUP(writer, "<tr><th title=\"{}, pid {}\">{}</th><th>{}</th><td class=\"{}\">{}</td>",
           process->program, as_integer(writer, process->pid), process_label(writer, process),
           process->host, ending ? "odd" : "usual", ending ? ending : process->ending);
    LIST_EACH (column, columns) {
        int64_t value = measure_of(process, column->measure);
        MARKUP(writer, "<td class=\"{}\">{}</td>", class_of(writer, column, value),
               column->measure->format(value).text);
    }
    MARKUP(writer, "</tr>\n");
}

static void add_table(const struct writer *writer, column_list columns) {
    size_t count = writer->report->processes.count;
    struct writer limited = *writer;
    if (limited.style.most_rows < MOST_TABLE_ROWS)
        limited.style.most_rows = MOST_TABLE_ROWS;
    MARKUP(writer,
           "<details class=\"more\"{}><summary>Each process</summary><table><tr><th>Process</th>"
           "<th>Host</th><td>Ending</td>",
           count <= MOST_IN_OPEN_TABLE ? " open" : "");
    LIST_EACH (column, columns)
        MARKUP(writer, "<td>{}</td>", column->measure->name);
    MARKUP(writer, "</tr>\n");
    for (size_t i = 0; i < count && i < limited.style.most_rows; i++)
        add_process(writer, &writer->report->processes.items[i], columns);
    MARKUP(writer, "</table>");
    add_omitted(&limited, count);
    MARKUP(writer, "</details>\n");
}

void add_ranks(const struct writer *writer) {
    const struct process_row *all = writer->report->processes.items;
    size_t count = writer->report->processes.count;
    if (count < 2)
        return;
    open_section(writer, "processes", "Processes");
    MARKUP(writer, "<dl>");
    standout_list list = standouts(writer);
    LIST_EACH (standout, list)
        MARKUP(writer, "<dt>{}</dt><dd>{}</dd>", standout->title, standout->text);
    MARKUP(writer, "</dl>\n");
    column_list columns = columns_of(writer);
    LIST_EACH (column, columns)
        if (count > MOST_IN_OPEN_TABLE && column->spread.highest > 0)
            add_bars(writer, column);
    if (count > MOST_IN_OPEN_TABLE)
        MARKUP(writer, "<p class=\"ends quiet\"><span>{}</span><span>{}</span></p>\n",
               process_label(writer, all), process_label(writer, &all[count - 1]));
    add_table(writer, columns);
    close_section(writer);
}
