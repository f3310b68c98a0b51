#include "stack/packages.h"

#include "base/files.h"
#include "base/options.h"
#include "support/keep_errno.h"

#include <unistd.h>

enum { MOST_PACKAGES = 64, NAME_SIZE = 48, COMMAND_SIZE = 1024 };

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* These run other people's code. The frameworks that origin.c knows need no place here. */
static const char launchers[] =
    "accelerate,deepspeed,horovod,torchx,colossalai,composer,lightning,lightning_fabric,"
    "pytorch_lightning,submitit,mpi4py,ray,dask,distributed,joblib,loky,celery,mlflow,wandb,hydra,"
    "pytest,_pytest,py,pluggy,xdist,execnet,nose,nose2,coverage,"
    "ipykernel,ipykernel_launcher,IPython,colab_kernel_launcher,marimo,papermill,"
    "uvicorn,gunicorn,hypercorn,granian,daphne,waitress,flask,fastapi,fastapi_cli,streamlit,gradio,"
    "bentoml,debugpy,ipdb,pudb,scalene,memray,viztracer,pyinstrument,kernprof,cudatrace";

/* All of this stays true in a forked child. */
static struct {
    char name[NAME_SIZE];
    atomic_bool is_written;
} packages[MOST_PACKAGES];
static atomic_uint package_count;
/* The interpreter's arguments, each ended by a zero, and then an empty one. */
static char command[COMMAND_SIZE], parents_command[COMMAND_SIZE];
static atomic_bool command_is_read;
static _Atomic(const char *) console_script, script_or_module;

static bool is_listed(const char *list, const char *name, size_t length) {
    for (size_t size; *list; list += size + (list[size] == ',')) {
        size = strcspn(list, ",");
        if (strcspn(list, ".,") == length && strncmp(list, name, length) == 0)
            return true;
    }
    return false;
}

bool package_is_launcher(const char *name) {
    return is_listed(launchers, name, strspn(name, NAME_CHARACTERS));
}

static bool was_added(const char *name, size_t length) {
    for (unsigned i = 0; i < package_count && i < MOST_PACKAGES; i++)
        if (packages[i].is_written && is_listed(packages[i].name, name, length))
            return true;
    return false;
}

bool package_add_users(const char *name) {
    size_t length = strspn(name, NAME_CHARACTERS);
    if (length == 0 || length >= NAME_SIZE || was_added(name, length))
        return false;
    unsigned index = package_count++;
    if (index >= MOST_PACKAGES)
        return false;
    memcpy(packages[index].name, name, length);
    packages[index].is_written = true;
    return true;
}

const char *path_in_packages(const char *path) {
    const char *folder = strstr(path, "/site-packages/");
    folder = folder ? folder : strstr(path, "/dist-packages/");
    return folder ? folder + strlen("/site-packages/") : NULL;
}

static const char *next_word(const char *word) {
    return *word ? word + strlen(word) + 1 : word;
}

/* A launcher may run a module in its own process, as in `uvicorn acme.app:api` or `coverage run -m
 * acme`. To pytest, -m means a marker. */
static void note_start(const char *module, const char *arguments) {
    if (!package_is_launcher(module) &&
        !is_listed("cProfile,profile,pdb", module, strlen(module))) {
        package_add_users(module);
        return;
    }
    if (strstr(module, "pytest"))
        return;
    for (const char *word = arguments; *word; word = next_word(word)) {
        const char *colon = word + strspn(word, NAME_CHARACTERS ".");
        if (same_text(word, "-m")) {
            note_start(next_word(word), next_word(next_word(word)));
            return;
        }
        if (*colon == ':' && colon[1] >= 'A' && !package_is_launcher(word))
            package_add_users(word);
    }
}

/* A console script lies in bin/, has no suffix, imports one function and exits with its result. */
static bool note_script(const char *path, const char *arguments) {
    char text[512];
    if (path_in_packages(path))
        note_start(path_in_packages(path), arguments);
    if (!strstr(path, "bin/") || ends_with(path, ".py"))
        return false;
    ssize_t size = read_small_file(path, text, sizeof text);
    const char *import =
        size > 0 && size + 1 < (ssize_t)sizeof text ? strstr(text, "\nfrom ") : NULL;
    if (!import || !strstr(import, "sys.exit(") || !strstr(import, "sys.argv[0]"))
        return false;
    note_start(import + strlen("\nfrom "), arguments);
    return true;
}

/* Returns the console script, if the command runs one. */
static const char *read_command(const char *word) {
    for (word = next_word(word); word[0] == '-' && word[1]; word = next_word(word)) {
        if (same_text(word, "--check-hash-based-pycs")) {
            word = next_word(word);
            continue;
        }
        /* Of Python's short options, these four take a value, which may be in the same word. */
        const char *option = word[1] == '-' ? NULL : strpbrk(word, "cmWX");
        if (!option)
            continue;
        const char *value = option[1] ? option + 1 : (word = next_word(word));
        if (*option == 'm') {
            script_or_module = value;
            note_start(value, next_word(word));
        }
        if (*option == 'm' || *option == 'c')
            return NULL;
    }
    script_or_module = *word && !same_text(word, "-") ? word : NULL;
    return *word && note_script(word, next_word(word)) ? word : NULL;
}

static bool is_python(const char *program) {
    return starts_with(base_name(program), "python");
}

/* A spawned worker runs the same job as its parent. */
APART static void read_parents_command(void) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/cmdline", getppid());
    if (read_small_file(path, parents_command, sizeof parents_command - 1) > 0 &&
        is_python(parents_command))
        read_command(parents_command);
}

/* Two threads may both do this, which does no harm. */
COLD static void read_commands(void) {
    KEEP_ERRNO;
    console_script = read_command(command);
    for (const char *word = command; *word; word = next_word(word))
        if (same_text(word, "--multiprocessing-fork"))
            read_parents_command();
    command_is_read = true;
}

bool package_is_users(const char *name) {
    if (!command_is_read)
        read_commands();
    return was_added(name, strlen(name)) || is_listed(options.packages, name, strlen(name));
}

bool is_console_script(const char *path) {
    if (!command_is_read)
        read_commands();
    const char *script = console_script;
    return script && ends_with(path, strstr(script, "bin/"));
}

const char *started_script(void) {
    if (!command_is_read)
        read_commands();
    return script_or_module;
}

/* A copy, since a program that sets its title overwrites the original. */
static void copy_command(int count, char **words) {
    size_t used = 0;
    for (int i = 0; i < count && is_python(words[0]); i++) {
        size_t size = strlen(words[i]) + 1;
        if (used + size >= sizeof command)
            break;
        memcpy(command + used, words[i], size);
        used += size;
    }
}

/* Not marked as a constructor: link-time optimisation merges those, and drops their arguments. */
__attribute__((section(".init_array"), used)) static void (*at_start)(int, char **) = copy_command;
