/* The C library functions that end a process without its exit handlers. */
#include "process/endings.h"
#include "support/loader.h"

#include <alloca.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(name) *)loader_next(&next_##name, #name))
static _Atomic(void *) next__exit, next_execve, next_execv, next_execvp, next_execvpe, next_fexecve;

/* Now, because a lookup is not safe between fork and exec. */
__attribute__((constructor)) static void find_next_functions(void) {
    (void)NEXT(_exit);
    (void)NEXT(execve);
    (void)NEXT(execv);
    (void)NEXT(execvp);
    (void)NEXT(execvpe);
    (void)NEXT(fexecve);
}

EXPORTED void _exit(int status) {
    NEXT(_exit)(report_exit((struct ending){.how = ENDED_BY_IMMEDIATE_EXIT, .status = status}));
    __builtin_unreachable();
}

EXPORTED void _Exit(int status) {
    _exit(status);
}

/* exec runs no exit handler. If it fails, a later report replaces this one. */
static void before_exec(void) {
    report_now(&(struct ending){.how = ENDED_BY_EXEC});
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[]) {
    before_exec();
    return NEXT(execve)(path, argv, envp);
}

EXPORTED int execv(const char *path, char *const argv[]) {
    before_exec();
    return NEXT(execv)(path, argv);
}

EXPORTED int execvp(const char *file, char *const argv[]) {
    before_exec();
    return NEXT(execvp)(file, argv);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[]) {
    before_exec();
    return NEXT(execvpe)(file, argv, envp);
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[]) {
    before_exec();
    return NEXT(fexecve)(fd, argv, envp);
}

enum list_form { EXECL, EXECLP, EXECLE };

static int exec_list(enum list_form form, const char *file, const char *first, va_list rest) {
    va_list counting;
    size_t count = 1;
    va_copy(counting, rest);
    for (const char *argument = first; argument; count++)
        argument = va_arg(counting, const char *);
    va_end(counting);

    char **argv = alloca(count * sizeof *argv);
    argv[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(rest, char *);
    if (form == EXECLE)
        return execve(file, argv, va_arg(rest, char **));
    return form == EXECLP ? execvp(file, argv) : execv(file, argv);
}

#define DEFINE_LIST_FORM(name, form)                            \
    EXPORTED int name(const char *path, const char *arg, ...) { \
        va_list rest;                                           \
        va_start(rest, arg);                                    \
        int result = exec_list(form, path, arg, rest);          \
        va_end(rest);                                           \
        return result;                                          \
    }

DEFINE_LIST_FORM(execl, EXECL)
DEFINE_LIST_FORM(execlp, EXECLP)
DEFINE_LIST_FORM(execle, EXECLE)
