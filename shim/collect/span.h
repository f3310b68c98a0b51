/* Answers the program's questions about its span. */
#pragma once

#include "base/arena.h"
#include "record/span.h"

struct span_question {
    enum span_topic topic; /* not the peak, which needs no report */
    bool wants_text;
    char *text; /* is filled as by snprintf */
    size_t size;
    int64_t answer; /* the figure, or the whole text's length */
};

void span_answer(struct arena *arena, struct span_question *question);
