/* A device's memory over time, stacked by holder. */
#include "formats/html/markup.h"
#include "report/summary.h"
#include "report/view/sections.h"

enum { WIDTH = 1000, HEIGHT = 230, LEFT = 70, RIGHT = 30, TOP = 40, BOTTOM = 24 };
enum { MOST_TICKS = 6, MOST_FAILURES_MARKED = 8 };

enum { AT_PEAK = -1, AT_END = -2 };
struct instant {
    double time_ns;
    int64_t sample; /* an index into each history, AT_PEAK or AT_END */
    double stacked; /* the holders drawn so far */
};

struct chart {
    const struct page *page;
    const struct device_row *device;
    LIST(struct instant) instants;
    double end_ns, top_bytes;
};

/* The error's time since the first call of the device's process. It is -1 for a shared device,
 * whose chart may show another process. */
static double time_of_failure(const struct report *report, const struct error_row *error,
                              const struct device_row *device) {
    if (error->time_ns == UNKNOWN || device->processes.count > 1)
        return -1;
    if (device->processes.count == 0)
        return (double)error->time_ns;
    const struct process_row *process = &report->processes.items[device->processes.items[0]];
    return (double)error->time_ns -
           (double)nanoseconds_between(earliest_first_call(report), process->first_call_unix_us);
}

static double level_of(const struct holder_row *holder, int64_t sample) {
    int64_t bytes = sample == AT_PEAK ? holder->bytes_at_device_peak : holder->live_bytes;
    if (sample >= 0)
        bytes = (size_t)sample < holder->history.count ? holder->history.items[sample] : 0;
    return bytes > 0 ? (double)bytes : 0;
}

static const char *x_of(const struct chart *chart, double time_ns) {
    return as_decimal(chart->page,
                      LEFT + percentage(time_ns, chart->end_ns) * (WIDTH - LEFT - RIGHT) / 100);
}

static const char *y_of(const struct chart *chart, double bytes) {
    return as_decimal(chart->page,
                      HEIGHT - BOTTOM -
                          percentage(bytes, chart->top_bytes) * (HEIGHT - TOP - BOTTOM) / 100);
}

static int by_time(const void *left, const void *right) {
    const struct instant *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* The peak and the end are added to the samples, which can miss a short peak and stop up to one
 * spacing early. */
static void choose_instants(struct chart *chart) {
    struct arena *arena = chart->page->view.arena;
    const struct device_row *device = chart->device;
    double spacing_ns = (double)chart->page->view.report->history_spacing_ns;
    LIST_EACH (holder, device->holders)
        for (size_t i = chart->instants.count; i < holder->history.count; i++)
            *LIST_ADD(arena, chart->instants) =
                (struct instant){(double)i * spacing_ns, (int64_t)i, 0};
    chart->end_ns = (double)chart->instants.count * spacing_ns;
    if (device->peak_time_ns >= 0)
        *LIST_ADD(arena, chart->instants) =
            (struct instant){(double)device->peak_time_ns, AT_PEAK, 0};
    *LIST_ADD(arena, chart->instants) = (struct instant){chart->end_ns, AT_END, 0};
    LIST_SORT(arena, chart->instants, by_time);
}

static void add_axes(const struct chart *chart) {
    const struct page *page = chart->page;
    double bytes_step = 1, time_step = 1;
    while (chart->top_bytes / bytes_step > MOST_TICKS - 1)
        bytes_step *= 2;
    for (int i = 0; chart->end_ns / time_step > MOST_TICKS; i++)
        time_step *= i % 3 == 1 ? 2.5 : 2;
    for (int i = 0; i * bytes_step <= chart->top_bytes && i * bytes_step < 0x1p63; i++) {
        const char *y = y_of(chart, i * bytes_step);
        MARKUP(page,
               "<path class=\"grid\" d=\"M{},{}H{}\"/>"
               "<text x=\"{}\" y=\"{}\" dx=\"-6\" dy=\"4\" text-anchor=\"end\">{}</text>\n",
               x_of(chart, 0), y, x_of(chart, chart->end_ns), x_of(chart, 0), y,
               i ? format_bytes((int64_t)(i * bytes_step)).text : "0");
    }
    for (int i = 0; i * time_step <= chart->end_ns && i * time_step < 0x1p63; i++)
        MARKUP(page, "<text x=\"{}\" y=\"{}\" dy=\"17\" text-anchor=\"middle\">{}</text>\n",
               x_of(chart, i * time_step), y_of(chart, 0),
               i ? format_duration((int64_t)(i * time_step)).text : "first call");
}

static void add_area(struct chart *chart, const struct holder_row *holder) {
    const struct page *page = chart->page;
    MARKUP(page, "<polygon class=\"{}\" points=\"", holder_class(page, holder->name));
    for (size_t i = chart->instants.count; i-- > 0;)
        MARKUP(page, "{},{} ", x_of(chart, chart->instants.items[i].time_ns),
               y_of(chart, chart->instants.items[i].stacked));
    LIST_EACH (instant, chart->instants) {
        instant->stacked += level_of(holder, instant->sample);
        MARKUP(page, "{},{} ", x_of(chart, instant->time_ns), y_of(chart, instant->stacked));
    }
    MARKUP(page, "\"><title>{}: up to {}</title></polygon>\n", holder->name,
           format_bytes(or_zero(holder->peak_bytes)).text);
}

static const char *anchor_at(const struct chart *chart, double time_ns) {
    double across = percentage(time_ns, chart->end_ns);
    return across < 10 ? "start" : across > 90 ? "end" : "middle";
}

static void add_peak(const struct chart *chart) {
    const struct device_row *device = chart->device;
    double time_ns = (double)device->peak_time_ns;
    const char *x = x_of(chart, time_ns), *y = y_of(chart, (double)device->peak_bytes);
    if (device->peak_time_ns >= 0)
        MARKUP(chart->page,
               "<g class=\"peak\"><circle cx=\"{}\" cy=\"{}\" r=\"4\"/>"
               "<text x=\"{}\" y=\"{}\" dy=\"-9\" text-anchor=\"{}\">peak {} at {}</text></g>\n",
               x, y, x, y, anchor_at(chart, time_ns), format_bytes(device->peak_bytes).text,
               format_duration(device->peak_time_ns).text);
}

static void mark_shortages(const struct chart *chart, error_list errors, size_t *marked) {
    const struct page *page = chart->page;
    LIST_EACH (error, errors) {
        if (!ran_out_on(error, chart->device) || *marked == MOST_FAILURES_MARKED)
            continue;
        double time_ns = time_of_failure(page->view.report, error, chart->device);
        if (time_ns < 0)
            continue;
        const char *x = x_of(chart, time_ns);
        MARKUP(page, "<g class=\"ran-out\"><title>{}: {}</title><path d=\"M{},18V{}\"/>",
               error->call, error->explanation ? error->explanation : "out of memory", x,
               y_of(chart, 0));
        if ((*marked)++ == 0)
            MARKUP(page, "<text x=\"{}\" y=\"13\" text-anchor=\"{}\">out of memory{}</text>", x,
                   anchor_at(chart, time_ns),
                   error->retries_succeeded > 0 ? ", then a retry succeeded" : "");
        MARKUP(page, "</g>\n");
    }
}

static void add_legend(const struct page *page, const struct device_row *device) {
    MARKUP(page, "<p class=\"legend\">");
    LIST_EACH (holder, device->holders)
        MARKUP(page, "<span><i class=\"{}\"></i>{} <span class=\"quiet\">up to {}</span></span> ",
               holder_class(page, holder->name), holder->name,
               format_bytes(or_zero(holder->peak_bytes)).text);
    MARKUP(page, "<span class=\"quiet\">sampled every {}</span></p>\n",
           format_duration(page->view.report->history_spacing_ns).text);
}

void add_chart(const struct page *page, const struct device_row *device) {
    struct chart chart = {page, device, .top_bytes = (double)device->peak_bytes};
    size_t marked = 0;
    if (device->peak_bytes <= 0 || page->view.report->history_spacing_ns <= 0)
        return;
    choose_instants(&chart);
    if (chart.end_ns <= 0)
        return;
    MARKUP(page,
           "<svg class=\"chart\" viewBox=\"0 0 {} {}\" role=\"img\" "
           "aria-label=\"Memory over time\">\n",
           as_integer(page, WIDTH), as_integer(page, HEIGHT));
    add_axes(&chart);
    LIST_EACH (holder, device->holders)
        add_area(&chart, holder);
    mark_shortages(&chart, page->view.report->errors, &marked);
    mark_shortages(&chart, page->view.report->probes, &marked);
    add_peak(&chart);
    MARKUP(page, "</svg>\n");
    add_legend(page, device);
}
