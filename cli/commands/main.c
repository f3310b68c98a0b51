#include "commands/commands.h"
#include "terminal/terminal.h"

#include <cudatrace/version.h>
#include <stdio.h>

static const struct command *const commands[] = {&run_command,  &report_command, &diff_command,
                                                 &html_command, &top_command,    &devices_command};

static void write_usage(FILE *file) {
    fputs("Usage: cudatrace COMMAND [options]\n\n"
          "Finds what a CUDA program leaked, what failed, and where its time went.\n\n",
          file);
    for (size_t i = 0; i < LENGTH(commands); i++)
        fprintf(file, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n  --help    Show this; after a command, show its options.\n"
          "  --version Show the version.\n\n"
          "Start with: cudatrace run -- ./app\n",
          file);
}

static const struct command *command_named(const char *name) {
    for (size_t i = 0; i < LENGTH(commands); i++)
        if (same_text(name, commands[i]->name))
            return commands[i];
    return NULL;
}

static int dispatch(struct arena *arena, int count, char **words) {
    const char *first = words[0];
    const struct command *command = command_named(first);
    if (command) {
        struct arguments arguments = {.command = command, .count = count, .words = words};
        return command->perform(arena, &arguments);
    }
    if (same_text(first, "--version") || same_text(first, "-V"))
        printf("cudatrace %s\n", CUDATRACE_VERSION);
    else if (same_text(first, "help") && count > 1 && command_named(words[1]))
        write_help(command_named(words[1]));
    else if (same_text(first, "--help") || same_text(first, "-h") || same_text(first, "help"))
        write_usage(stdout);
    else
        fail("'%s' is not a command; see cudatrace --help. To trace a program: cudatrace run -- "
             "PROGRAM",
             first);
    return 0;
}

int main(int count, char **words) {
    static struct arena arena;
    if (count < 2) {
        write_usage(stderr);
        return trouble_status;
    }
    arena_on_out_of_memory = fail_for_memory;
    return dispatch(&arena, count - 1, words + 1);
}
