"""The processes of one run know each other, so none replaces another's report."""

import pytest
from harness import build_main, read_report

HELPERS = """
    #include <spawn.h>
    #include <string.h>
    #include <sys/wait.h>
    #include <unistd.h>

    /* As servers do: move the environment, and reuse its room. */
    static void set_title(char **argv) {
        char *end = NULL;
        for (char **entry = environ; *entry; entry++) {
            end = *entry + strlen(*entry);
            *entry = strdup(*entry);
        }
        memset(argv[0], 0, end - argv[0]);
        strcpy(argv[0], "master");
    }
"""
LAUNCHER = """
    void *block;
    if (argc == 2) {
        while (getchar() != EOF)
            ;
        return cudaMalloc(&block, atoi(argv[1]));
    }
    char *path = strdup(argv[0]);
    int by_spawn = !strcmp(argv[1], "spawn"), stays = !strcmp(argv[2], "retitled"), alive[2];
    if (stays) {
        set_title(argv);
    } else { /* the workers' input ends when the launcher does */
        OK(pipe(alive));
        dup2(alive[0], 0);
        fcntl(alive[1], F_SETFD, FD_CLOEXEC);
    }
    for (char size[2] = "1"; size[0] <= '3'; size[0]++) {
        char *words[] = {path, size, NULL};
        if (by_spawn)
            OK(posix_spawn(NULL, path, NULL, NULL, words, environ));
        else if (fork() == 0)
            _exit(execv(path, words));
        if (stays)
            wait(NULL);
    }
"""


@pytest.mark.parametrize("launcher", ["retitled", "gone"])
@pytest.mark.parametrize("way", ["fork", "spawn"])
def test_each_worker_keeps_a_report_of_its_own(way, launcher):
    program = build_main(LAUNCHER, before="#include <fcntl.h>\n" + HELPERS)
    folder = program.trace(way, launcher, options="json=r.json", compare=False).folder
    sizes = [read_report(path)["process"]["leaked_bytes"] for path in folder.iterdir()]
    assert sorted(sizes) == [1, 2, 3]


def test_a_program_that_sets_its_title_keeps_its_options_and_rank():
    body = "void *block; set_title(argv); clearenv(); OK(cudaMalloc(&block, 1));"
    report = build_main(body, before=HELPERS).trace(env={"RANK": 2}).report
    assert report["process"]["rank"] == 2


def test_a_replaced_report_keeps_its_permissions(tmp_path):
    modes = {"r.json": 0o600, "r.log": 0o664}
    for name, mode in modes.items():
        (tmp_path / name).touch()
        (tmp_path / name).chmod(mode)
    program = build_main(LAUNCHER, before="#include <fcntl.h>\n" + HELPERS)
    program.trace(1, options="json=r.json log=r.log", cwd=tmp_path)
    assert read_report(tmp_path / "r.json")["leaks"]
    assert {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == modes
