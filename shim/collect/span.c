/* A report of one topic, for the span alone. It reads no symbol unless something was found. */
#include "base/options.h"
#include "collect/collect.h"
#include "collect/suppressions.h"
#include "record/session.h"
#include "report/blind_spots.h"
#include "report/gate.h"
#include "report/summary.h"
#include "report/text.h"

static int64_t figure_of(const struct report *report, enum span_topic topic) {
    struct totals totals = report_totals(report);
    int64_t blind_spots = 0;
    LIST_EACH (note, report->notes)
        blind_spots += is_blind_spot(note);
    const int64_t figures[SPAN_TOPIC_COUNT] = {
        [SPAN_LEAKS] = totals.leaked_blocks + totals.leaked_handles,
        [SPAN_LEAKED_BYTES] = totals.leaked_bytes,
        [SPAN_ERRORS] = totals.errors + totals.faults,
        [SPAN_BLIND_SPOTS] = blind_spots,
    };
    return figures[topic];
}

static void collect_topic(struct collector *collector, enum span_topic topic) {
    if (topic == SPAN_ERRORS) {
        collect_errors(collector);
        collect_faults(collector);
    } else if (topic == SPAN_BLIND_SPOTS) {
        collect_blind_spots(collector);
        if (session.state == SESSION_PAUSED)
            add_blind_spot(collector, "left-paused",
                           "Tracing was still paused, so nothing new was seen. Resume each pause.");
    } else {
        collect_leaks_of_span(collector);
    }
    apply_suppressions(collector->arena, collector->report, suppressions.rules);
    report_summarise(collector->arena, collector->report);
}

void span_answer(struct arena *arena, void *argument) {
    struct span_question *question = argument;
    struct report report = {0};
    struct collector collector = {
        .arena = arena,
        .report = &report,
        .ending = &(struct ending){.how = ENDING_RUNNING},
        .only_span = true,
        .needs_no_places = !question->wants_text && suppressions.rules.count == 0,
    };
    collect_topic(&collector, question->topic);
    if (!question->wants_text) {
        question->answer = figure_of(&report, question->topic);
        return;
    }
    /* No error is marked as the first: an error's time is that of its first failure in the run, and
     * not in the span. */
    LIST_EACH (error, report.errors)
        error->first = false;
    struct text text = {.arena = arena, .data = ""};
    report_write_problems(&text, &report, (size_t)options.rows);
    explain_blind_spots(&text, &report);
    if (text.length && suppressions.problem)
        text_printf(&text, "%s\n", suppressions.problem);
    question->answer = snprintf(question->text, question->size, "%s", text.data);
}
