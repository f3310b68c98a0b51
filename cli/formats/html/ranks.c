/* The processes of a merged report, side by side. */
#include "formats/html/markup.h"
#include "report/view/processes.h"

#include <sys/param.h>

enum { MOST_BARS = 256, MOST_IN_OPEN_TABLE = 8, MOST_TABLE_ROWS = 2048 };

typedef LIST(struct spread) column_list;

/* A value is odd if it is above the median by more than the lower half's spread can explain. */
static const char *class_of(const struct page *page, const struct spread *column, int64_t value) {
    double median = (double)column->median, excess = (double)value - median;
    if (column->measure->is_problem)
        return value > 0 ? "bad" : "usual";
    bool is_odd = page->view.report->processes.count > 2 && excess > median / 10 &&
                  excess > 5 * (median - (double)column->lower_quartile);
    return is_odd ? "odd" : "usual";
}

/* Past MOST_BARS, a bar is the highest of several neighbours, so that no odd one is lost. */
static void add_bars(const struct page *page, const struct spread *column) {
    const struct process_measure *measure = column->measure;
    const struct process_row *all = page->view.report->processes.items;
    size_t count = page->view.report->processes.count, step = (count - 1) / MOST_BARS + 1;
    MARKUP(page, "<div class=\"strip\"><p>{}<br><span class=\"quiet\">up to {}</span></p><div>",
           measure->name, measure->format(column->highest).text);
    for (size_t start = 0; start < count; start += step) {
        const struct process_row *highest = &all[start];
        for (size_t i = start; i < start + step && i < count; i++)
            if (measure_of(&all[i], measure) > measure_of(highest, measure))
                highest = &all[i];
        int64_t value = measure_of(highest, measure);
        MARKUP(page, "<i class=\"{}\" style=\"height:{}%\" title=\"{} on {}: {}\"></i>",
               class_of(page, column, value),
               as_decimal(page, percentage((double)value, (double)column->highest)),
               process_label(&page->view, highest), highest->host, measure->format(value).text);
    }
    MARKUP(page, "</div></div>\n");
}

static void add_process(const struct page *page, const struct process_row *process,
                        column_list columns) {
    const char *ending = unusual_ending(page->view.arena, process);
    MARKUP(page, "<tr><th title=\"{}, pid {}\">{}</th><th>{}</th><td class=\"{}\">{}</td>",
           process->program, as_integer(page, process->pid), process_label(&page->view, process),
           process->host, ending ? "odd" : "usual",
           ending ? ending : process_ending_name(process->ending));
    LIST_EACH (column, columns) {
        int64_t value = measure_of(process, column->measure);
        MARKUP(page, "<td class=\"{}\">{}</td>", class_of(page, column, value),
               column->measure->format(value).text);
    }
    MARKUP(page, "</tr>\n");
}

static void add_table(const struct page *page, column_list columns) {
    size_t count = page->view.report->processes.count;
    size_t written = MIN(count, MAX(page->most_rows, MOST_TABLE_ROWS));
    MARKUP(page,
           "<details class=\"more\"{}><summary>Each process</summary><table><tr><th>Process</th>"
           "<th>Host</th><td>Ending</td>",
           count <= MOST_IN_OPEN_TABLE ? " open" : "");
    LIST_EACH (column, columns)
        MARKUP(page, "<td>{}</td>", column->measure->name);
    MARKUP(page, "</tr>\n");
    for (size_t i = 0; i < written; i++)
        add_process(page, &page->view.report->processes.items[i], columns);
    MARKUP(page, "</table>");
    add_omitted(page, count - written);
    MARKUP(page, "</details>\n");
}

void add_ranks(const struct page *page) {
    const struct process_row *all = page->view.report->processes.items;
    size_t count = page->view.report->processes.count;
    column_list columns = {0};
    for (size_t i = 0; i < PROCESS_MEASURE_COUNT; i++)
        *LIST_ADD(page->view.arena, columns) = spread_of(&page->view, &process_measures[i]);
    LIST_EACH (column, columns)
        if (count > MOST_IN_OPEN_TABLE && column->highest > 0)
            add_bars(page, column);
    if (count > MOST_IN_OPEN_TABLE)
        MARKUP(page, "<p class=\"ends quiet\"><span>{}</span><span>{}</span></p>\n",
               process_label(&page->view, all), process_label(&page->view, &all[count - 1]));
    add_table(page, columns);
}
