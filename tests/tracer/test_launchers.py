"""Ranks from each launcher's environment, and files and text that do not collide."""

import re
import socket

import harness
import pytest
from harness import build_main, read_report

LEAK = "void *block; OK(cudaMalloc(&block, atoi(argv[1])));"


@pytest.mark.parametrize(
    ("env", "rank"),
    [
        ({}, None),
        ({"RANK": 3, "LOCAL_RANK": 1}, 3),
        ({"OMPI_COMM_WORLD_RANK": 4}, 4),
        ({"PMI_RANK": 5}, 5),
        ({"PMIX_RANK": 6}, 6),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 8}, None),
        ({"SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 2}, 0),
        ({"SLURM_PROCID": 1}, 1),
        ({"LOCAL_RANK": 7}, 7),
        ({"SLURM_PROCID": 0, "RANK": 9}, 9),
        ({"SLURM_PROCID": 0, "OMPI_COMM_WORLD_RANK": 8}, 8),
        ({"RANK": "first", "PMI_RANK": 2}, 2),
        ({"RANK": "-1"}, None),
        ({"RANK": "9" * 20}, None),
    ],
    ids=str,
)
def test_the_rank_comes_from_the_innermost_launcher(env, rank):
    run = build_main(LEAK).trace(1, env=env)
    process = run.report["process"]
    assert (process["rank"], process["host"]) == (rank, socket.gethostname())
    assert (f"rank {rank}" in run.text) == (rank is not None)


@pytest.mark.parametrize(
    "names",
    [
        ("RANK", "WORLD_SIZE", "LOCAL_RANK"),
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
        ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"),
        ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"),
    ],
    ids=lambda names: names[0],
)
def test_the_size_and_the_local_rank_come_from_the_same_launcher(names):
    env = {
        "SLURM_STEP_NUM_TASKS": 2,
        "SLURM_LOCALID": 0,
        **dict(zip(names, (5, 8, 1), strict=True)),
    }
    process = build_main(LEAK).trace(1, env=env).report["process"]
    assert (process["rank"], process["world_size"], process["local_rank"]) == (5, 8, 1)


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("r.json", ["r.rank0.json", "r.rank1.json"]),
        ("report", ["report.rank0", "report.rank1"]),
        ("r%r.json", ["r0.json", "r1.json"]),
    ],
)
def test_ranks_that_know_nothing_of_each_other_get_their_own_files(pattern, names):
    folder = harness.new_folder()
    for rank in (0, 1, 0, 1):
        build_main(LEAK).trace(1, options=f"json={pattern}", env={"RANK": rank}, cwd=folder)
    assert sorted(path.name for path in folder.iterdir()) == names
    assert [read_report(folder / name)["process"]["rank"] for name in names] == [0, 1]


@pytest.mark.parametrize("pattern", ["r.json", "r%r.json"])
def test_the_children_of_one_rank_do_not_overwrite_each_other(pattern):
    command = ["sh", "-c", '"$0" 1; "$0" 2 & "$0" 3; wait', build_main(LEAK).path]
    folder = harness.trace(command, f"json={pattern}", {"RANK": 1}).folder
    sizes = [read_report(path)["process"]["leaked_bytes"] for path in folder.iterdir()]
    assert sorted(sizes) == [1, 2, 3]


def test_reports_far_longer_than_a_pipe_do_not_interleave():
    ranks, sites = 6, 300
    leaks = "OK(cudaMalloc(&block, 100 + rank));\n" * sites
    program = build_main(
        f"""
        int rank = 0, start[2];
        void *block;
        OK(pipe(start));
        fcntl(2, F_SETPIPE_SZ, 4096);
        while (rank < {ranks - 1} && fork() == 0)
            rank++;
        {leaks}
        close(start[1]);
        return read(start[0], &block, 1); /* returns when all are here */
        """,
        before="#include <fcntl.h>\n#include <unistd.h>",
    )
    run = program.trace(env={"CUDATRACE_OPTIONS": f"rows={sites}"})
    reports = run.text.split("cudatrace: ")[1:]
    sizes = [re.findall(r"(\d+) B of device memory", text) for text in reports]
    assert sorted(sizes) == [[str(100 + rank)] * sites for rank in range(ranks)]
