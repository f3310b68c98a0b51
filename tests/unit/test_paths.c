#include "unit.h"

#include "support/output_file.h"
#include "support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[PATH_SIZE];

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *at) {
    (void)status, (void)type, (void)at;
    return remove(path);
}

static void remove_folder(void) {
    if (folder[0])
        nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* Starts a process in an empty folder, with no launcher's variables. */
static void start_afresh(void) {
    remove_folder();
    if (!folder[0])
        assert_int_equal(atexit(remove_folder), 0);
    strcpy(folder, "/tmp/cudatrace-unit-XXXXXX"); // NOLINT(*.strcpy): a short literal
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    clearenv();
    process_start();
}

static const char *expanded(const char *pattern) {
    char *path = arena_alloc(&scratch, PATH_SIZE);
    assert_null(expand_path(pattern, path));
    return path;
}

static const char *contents(const char *path) {
    char *text = arena_alloc(&scratch, 4096);
    return read_small_file(path, text, 4096) < 0 ? "(missing)" : text;
}

static size_t file_count(void) {
    glob_t found;
    assert_int_equal(glob("*", GLOB_PERIOD, NULL, &found), 0);
    size_t count = found.gl_pathc - 2;
    globfree(&found);
    return count;
}

static bool write_as_new_process(const char *pattern, const char *tag, const char *text) {
    struct output_file file = {0};
    return output_file_write(&file, pattern, tag, text, strlen(text));
}

TEST(patterns_expand) {
    start_afresh();
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    setenv("JOB", "a%pb", 1);
    assert_string_equal(expanded("%h/%p.%r.100%%"),
                        arena_printf(&scratch, "%s/%d.0.100%%", host, getpid()));
    assert_string_equal(expanded("<%q{JOB}|%q{JO}|%q{}>"), "<a%pb||>");
}

TEST(bad_patterns_are_explained) {
    start_afresh();
    char path[PATH_SIZE];
    assert_contains(expand_path("a%", path), "%p");
    assert_contains(expand_path("%d", path), "%p");
    assert_contains(expand_path("%q", path), "{NAME}");
    assert_contains(expand_path("%q{JOB", path), "{NAME}");
    setenv("LONG", arena_printf(&scratch, "%0*d", PATH_SIZE - 1, 0), 1);
    assert_null(expand_path("%q{LONG}", path));
    assert_contains(expand_path("%q{LONG}x", path), "4095");
}

TEST(the_innermost_launcher_gives_the_rank) {
    start_afresh();
    assert_int_equal(process_rank(), -1);
    setenv("SLURM_PROCID", "1", 1);
    assert_int_equal(process_rank(), 1);
    setenv("OMPI_COMM_WORLD_RANK", "2", 1);
    assert_string_equal(expanded("%r"), "2");
    static const char *const not_ranks[] = {"captain", "", "-3", "3x", "99999999999"};
    for (size_t i = 0; i < LENGTH(not_ranks); i++) {
        setenv("RANK", not_ranks[i], 1);
        assert_int_equal(process_rank(), 2);
    }
    setenv("RANK", "0", 1);
    assert_int_equal(process_rank(), 0);
}

TEST(a_file_replaces_an_earlier_runs) {
    start_afresh();
    assert_true(write_as_new_process("r.json", "run-1", "run-1, and longer"));
    assert_true(write_as_new_process("r.json", "run-2", "run-2"));
    assert_string_equal(contents("r.json"), "run-2");
    assert_int_equal(file_count(), 1);
}

TEST(a_file_of_the_same_run_is_kept_wherever_its_tag_is) {
    start_afresh();
    const char *marked_at_end = arena_printf(&scratch, "%0*d run-1", 2000, 0);
    assert_true(write_as_new_process("r.json", "run-1", marked_at_end));
    assert_true(write_as_new_process("r.json", "run-1", "run-1 second"));
    assert_true(write_as_new_process("r.json", "run-1", "run-1 third"));
    assert_string_equal(contents("r.json"), marked_at_end);
    assert_string_equal(contents(expanded("r.%p.json")), "run-1 second");
    assert_int_equal(file_count(), 3);
}

TEST(a_process_rewrites_its_own_file) {
    start_afresh();
    struct output_file file = {0};
    assert_true(output_file_write(&file, "r", "run", "run a", 5));
    assert_true(output_file_write(&file, "r", "run", "run b", 5));
    assert_string_equal(contents("r"), "run b");
    assert_int_equal(file_count(), 1);
}

TEST(ranks_get_their_own_names) {
    start_afresh();
    setenv("RANK", "3", 1);
    assert_int_equal(mkdir("a.b", 0777), 0);
    static const char *const names[][2] = {{"r.json", "r.rank3.json"},
                                           {"a.b/plain", "a.b/plain.rank3"},
                                           {".hidden", ".hidden.rank3"},
                                           {"r%r.json", "r3.json"}};
    for (size_t i = 0; i < LENGTH(names); i++) {
        assert_true(write_as_new_process(names[i][0], "run", names[i][0]));
        assert_string_equal(contents(names[i][1]), names[i][0]);
    }
}

TEST(a_relative_path_ignores_a_later_chdir) {
    start_afresh();
    assert_int_equal(mkdir("elsewhere", 0777), 0);
    assert_int_equal(chdir("elsewhere"), 0);
    assert_true(write_as_new_process("r", "run", "here"));
    assert_string_equal(contents("../r"), "here");
}

TEST(a_link_is_followed_and_kept) {
    start_afresh();
    struct stat status;
    assert_int_equal(mkdir("sub", 0777), 0);
    assert_int_equal(symlink("sub/second", "first"), 0);
    assert_int_equal(symlink("target", "sub/second"), 0);
    assert_true(write_as_new_process("first", "run", "through"));
    assert_string_equal(contents("sub/target"), "through");
    assert_int_equal(lstat("first", &status), 0);
    assert_true(S_ISLNK(status.st_mode));
}

TEST(a_pipe_is_written_in_place_and_never_waited_for) {
    start_afresh();
    char got[8] = "";
    assert_int_equal(mkfifo("pipe", 0666), 0);
    assert_false(write_as_new_process("pipe", "run", "nobody"));
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    assert_true(write_as_new_process("pipe", "run", "piped"));
    assert_int_equal(read(reader, got, sizeof got), 5);
    assert_string_equal(got, "piped");
    close(reader);
}

TEST(a_failure_sets_errno_and_leaves_nothing) {
    start_afresh();
    assert_false(write_as_new_process("missing/r", "run", "x"));
    assert_int_equal(errno, ENOENT);
    assert_false(write_as_new_process(".", "run", "x"));
    assert_int_equal(errno, EISDIR);
    assert_false(write_as_new_process(arena_printf(&scratch, "%0*d", 300, 0), "run", "x"));
    assert_int_equal(errno, ENAMETOOLONG);
    assert_int_equal(file_count(), 0);
}
