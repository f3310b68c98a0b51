"""Four ranks under real Open MPI, on the simulated runtime."""

import harness
import pytest
from cli_parts import COMMAND, cudatrace, merged, section
from harness import DEPS, MIB, SHIM, one, read_report

pytestmark = pytest.mark.long

MPI = DEPS / "openmpi"
# Shared memory alone, so that the machine's network does not matter.
MPIRUN = [MPI / "bin/mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
MPIRUN += ["--mca", "pml", "ob1", "--mca", "btl", "self,sm", "-n", "4"]

SOLVER = r"""
int rank, sum;
void *grid, *table, *halo;
MPI_Init(&argc, &argv);
MPI_Comm_rank(MPI_COMM_WORLD, &rank);
OK(cudaSetDevice(rank));
OK(cudaMalloc(&grid, 8 * MIB));
OK(cudaMalloc(&table, MIB)); // mark everywhere
if (rank == 2)
    OK(cudaMalloc(&halo, 3 * MIB)); // mark planted
OK(LAUNCH(relax, 0));
MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
OK(cudaFree(grid));
if (rank == 0)
    printf("sum %d\n", sum);
MPI_Finalize();
"""


@pytest.fixture
def solver():
    flags = (f"-I{MPI}/include", f"{MPI}/lib/libmpi.so", f"-Wl,-rpath,{MPI}/lib")
    return harness.build_main(SOLVER, before="#include <mpi.h>\nKERNEL(relax)", flags=flags)


def launch(*command):
    done = harness.run(command, {"STANDIN_DEVICES": 4, "HOME": harness.new_folder()})
    assert done.stdout == "sum 6\n", done.stderr
    return done


def check(solver, report, text):
    assert [each["rank"] for each in report["processes"]] == [0, 1, 2, 3]
    everywhere = one(report["leaks"], line=solver.line("everywhere"))
    planted = one(report["leaks"], line=solver.line("planted"))
    assert (everywhere["bytes"], everywhere["processes"]) == (4 * MIB, [0, 1, 2, 3])
    assert (planted["bytes"], planted["processes"], planted["device"]) == (3 * MIB, [2], 2)
    assert text.count("cudatrace: ") == 1
    assert section(text, "Leaks")[::2] == [
        "  4.00 MiB of device memory in 4 blocks  [all 4 processes]",
        "  3.00 MiB of device memory in 1 block on device 2  [only rank 2]",
    ]
    assert "most leaked    4.00 MiB in rank 2 on " in text
    assert "highest peak   12.0 MiB in rank 2 on " in text


def test_run_singles_out_the_rank_that_leaks(solver):
    done = launch(COMMAND, "run", "--exitcode=9", "--json=job.json", *MPIRUN, solver.path)
    assert done.status == 9
    check(solver, read_report(done.folder / "job.json"), done.stderr)


def test_report_does_so_from_the_files_of_ranks_that_were_given_one_path(solver):
    variables = ["-x", f"LD_PRELOAD={SHIM}", "-x", "CUDATRACE_OPTIONS=json=job.json"]
    done = launch(*MPIRUN, *variables, solver.path)
    assert done.status == 0
    check(solver, merged(done.folder), cudatrace("report", done.folder).stdout)
