/* When each GPU was busy, and where the time went. */
#include "formats/html/markup.h"
#include "report/summary.h"

enum { WIDTH = 1000, HEIGHT = 60, LABELS = 20, MOST_DEVICES = 8 };

static void add_busy_strip(const struct page *page, const struct device_row *device) {
    int64_t spacing_ns = page->view.report->history_spacing_ns;
    const integer_list *busy = &device->busy_history;
    double width = (double)WIDTH / (double)(busy->count - 1);
    double end_ns = (double)spacing_ns * (double)(busy->count - 1);
    MARKUP(page,
           "<h3>When device {} was busy</h3><svg class=\"chart busy\" viewBox=\"0 0 {} {}\" "
           "role=\"img\" aria-label=\"Busy share over time\">"
           "<rect class=\"idle\" width=\"{}\" height=\"{}\"/>\n",
           as_integer(page, or_zero(device->index)), as_integer(page, WIDTH),
           as_integer(page, HEIGHT + LABELS), as_integer(page, WIDTH), as_integer(page, HEIGHT));
    for (size_t i = 1; i < busy->count; i++) {
        double share =
            percentage((double)busy->items[i] - (double)busy->items[i - 1], (double)spacing_ns);
        MARKUP(
            page,
            "<rect x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\"><title>{}% busy</title></rect>\n",
            as_decimal(page, width * (double)(i - 1)), as_decimal(page, HEIGHT * (1 - share / 100)),
            as_decimal(page, width), as_decimal(page, HEIGHT * share / 100),
            as_integer(page, (int64_t)share));
    }
    const char *y = as_integer(page, HEIGHT + LABELS - 5);
    MARKUP(page,
           "<text y=\"{}\">first call</text><text x=\"{}\" y=\"{}\" "
           "text-anchor=\"end\">{}</text></svg>\n",
           y, as_integer(page, WIDTH), y,
           format_duration(end_ns < 0x1p63 ? (int64_t)end_ns : INT64_MAX).text);
}

enum part { GPU, WAITING, IDLE };

static void add_flame_of(const struct page *page, const char *title, enum part part) {
    static const char *const names[] = {[GPU] = "GPU", [WAITING] = "waiting", [IDLE] = "idle"};
    leak_list boxes = {0};
    LIST_EACH (line, page->view.report->lines) {
        int64_t times[] = {
            [GPU] = line->gpu_ns, [WAITING] = line->wait_ns, [IDLE] = idle_of_line(line)};
        *LIST_ADD(page->view.arena, boxes) =
            (struct leak_row){.call = line->inside ? line->inside : names[part],
                              .holder = names[part],
                              .bytes = times[part],
                              .at = line->at};
    }
    add_flame_graph(page, title, boxes, 0, format_duration);
}

void add_time_drawings(const struct page *page) {
    size_t drawn = 0;
    LIST_EACH (device, page->view.report->devices)
        if (device->busy_history.count > 1 && page->view.report->history_spacing_ns > 0 &&
            drawn++ < MOST_DEVICES)
            add_busy_strip(page, device);
    add_flame_of(page, "GPU time", GPU);
    add_flame_of(page, "The host waiting", WAITING);
    add_flame_of(page, "The GPU idle", IDLE);
}
