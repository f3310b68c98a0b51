/* nsys takes each option once, so what the tracer needs joins the user's own values. */
#include "run/run.h"

struct need {
    const char *short_form, *long_form;
    const char *by_default, *added;
    const char *alone; /* a value that cannot be combined with others */
    bool was_given;
};

/* Where the option's value starts in the word. That is the word's end if the value is the next
 * word. */
static const char *value_in(const char *word, const struct need *need) {
    if (starts_with(word, need->short_form))
        return word + strlen(need->short_form);
    const char *end = starts_with(word, need->long_form) ? word + strlen(need->long_form) : NULL;
    return end && (!*end || *end == '=') ? end : NULL;
}

static void join_given(struct arena *arena, text_list words, struct need *need) {
    for (size_t i = 0; i < words.count; i++) {
        const char *value = value_in(words.items[i], need);
        if (!value || (!*value && ++i == words.count))
            continue;
        need->was_given = true;
        bool refuses_more = need->alone && ends_with(words.items[i], need->alone);
        if (!strstr(words.items[i], need->added) && !refuses_more)
            words.items[i] = arena_printf(arena, "%s,%s", words.items[i], need->added);
    }
}

char *const *nsys_command(struct arena *arena, const char *nsys, text_list given,
                          const char *preload, char *const *command) {
    /* nsys sets the preload for the program alone, and adds its own libraries to it. */
    const char *variable = arena_printf(arena, "LD_PRELOAD=%s", preload);
    struct need needs[] = {{"-t", "--trace", "cuda,nvtx", "nvtx", "none", false},
                           {"-e", "--env-var", variable, variable, NULL, false}};
    text_list words = {0};
    *LIST_ADD(arena, words) = nsys;
    *LIST_ADD(arena, words) = "profile";
    for (struct need *need = needs; need < needs + LENGTH(needs); need++) {
        join_given(arena, given, need);
        if (!need->was_given) {
            *LIST_ADD(arena, words) = need->short_form;
            *LIST_ADD(arena, words) = need->by_default;
        }
    }
    LIST_EACH (word, given)
        *LIST_ADD(arena, words) = *word;
    for (; *command; command++)
        *LIST_ADD(arena, words) = *command;
    *LIST_ADD(arena, words) = NULL;
    return (char *const *)words.items;
}
