#include "commands/commands.h"
#include "terminal/terminal.h"

#include <cudatrace/version.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_FLAGS = 24, VERSION_CODE = 256, FIRST_FLAG_CODE };

void fail_usage(const struct arguments *arguments, const char *format, ...) {
    char problem[1024];
    FORMAT_INTO(problem, sizeof problem, format);
    fail("%s; see cudatrace %s --help", problem, arguments->command->name);
}

static int value_rule(const struct flag *flag) {
    if (!flag->value)
        return no_argument;
    return flag->value[0] == '[' ? optional_argument : required_argument;
}

static void write_flag(const struct flag *flag) {
    char spelling[64];
    snprintf(spelling, sizeof spelling, "--%s%s%s", flag->name,
             value_rule(flag) == required_argument ? " " : "", flag->value ? flag->value : "");
    if (flag->letter)
        printf("  -%c, %-20s %s\n", flag->letter, spelling, flag->help);
    else
        printf("      %-20s %s\n", spelling, flag->help);
}

void write_help(const struct command *command) {
    printf("Usage: cudatrace %s %s\n\n%s\n\n", command->name, command->usage, command->description);
    for (size_t i = 0; i < command->flag_count; i++)
        write_flag(&command->flags[i]);
    write_flag(&(struct flag){"help", 'h', NULL, "Show this."});
}

static int code_of(const struct command *command, size_t index) {
    return command->flags[index].letter ? command->flags[index].letter
                                        : FIRST_FLAG_CODE + (int)index;
}

static int next_code(const struct arguments *arguments) {
    const struct command *command = arguments->command;
    struct option longs[MOST_FLAGS + 3] = {{"help", no_argument, NULL, 'h'},
                                           {"version", no_argument, NULL, VERSION_CODE}};
    char letters[2 * MOST_FLAGS + 4] = "+:h", *end = letters + strlen(letters);
    for (size_t i = 0; i < command->flag_count && i < MOST_FLAGS; i++) {
        const struct flag *flag = &command->flags[i];
        longs[i + 2] = (struct option){flag->name, value_rule(flag), NULL, code_of(command, i)};
        if (flag->letter)
            *end++ = flag->letter;
        if (flag->letter && flag->value)
            *end++ = ':';
    }
    return getopt_long(arguments->count, arguments->words, letters + !command->stops_at_operand,
                       longs, NULL);
}

int next_flag(struct arguments *arguments) {
    const struct command *command = arguments->command;
    int code = next_code(arguments);
    if (code == -1) {
        arguments->words += optind;
        arguments->count -= optind;
        return -1;
    }
    if (code == 'h' || code == VERSION_CODE) {
        if (code == 'h')
            write_help(command);
        else
            printf("cudatrace %s\n", CUDATRACE_VERSION);
        exit(0);
    }
    for (size_t i = 0; i < command->flag_count; i++) {
        if (code == code_of(command, i)) {
            arguments->flag = &command->flags[i];
            arguments->value = optarg;
            return (int)i;
        }
    }
    const char *word = arguments->words[optind - 1];
    if (code == ':')
        fail_usage(arguments, "%s needs a value", word);
    if (optopt >= VERSION_CODE)
        fail_usage(arguments, "%.*s takes no value", (int)strcspn(word, "="), word);
    if (optopt)
        fail_usage(arguments, "unknown option -%c", optopt);
    fail_usage(arguments, "unknown option %s", word);
}

static int64_t flag_number(const struct arguments *arguments, int64_t smallest, int64_t largest) {
    char *end;
    errno = 0;
    long long number = strtoll(arguments->value, &end, 10);
    if (errno || end == arguments->value || *end || number < smallest || number > largest)
        fail_usage(arguments, "--%s takes a whole number from %lld to %lld, not '%s'",
                   arguments->flag->name, (long long)smallest, (long long)largest,
                   arguments->value);
    return number;
}

size_t flag_rows(const struct arguments *arguments) {
    return (size_t)flag_number(arguments, 1, 1000000);
}

int flag_exit_status(const struct arguments *arguments) {
    return (int)flag_number(arguments, 0, 255);
}
