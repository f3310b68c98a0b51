"""cudatrace devices, with the simulated driver and without a usable one."""

import pytest
from cli_parts import cudatrace, section


def test_each_gpu_is_listed_with_its_properties():
    text = cudatrace("devices").stdout
    assert text.startswith("2 GPUs; the driver supports CUDA 13.")
    assert section(text, "Device 1: Simulated GPU 1") == [
        "  UUID                GPU-015a5a5a-5a5a-5a5a-5a5a-5a5a5a5a5a5a",
        "  PCI address         0000:02:00.0",
        "  compute capability  9.0",
        "  multiprocessors     132, at up to 1,980 MHz",
        "  threads             32 a warp, 1,024 a block, 2,048 a multiprocessor",
        "  copy engines        3",
        "  compute mode        shared",
        "  memory              16.0 GiB, 3.35 TB/s in theory on a 5120-bit bus, ECC off",
        "  L2 cache            50.0 MiB",
        "  shared memory       48.0 KiB a block (227 KiB on request), 228 KiB a multiprocessor",
        "  supports            managed memory, memory pools, virtual memory, cooperative launch",
        "  peer access to      0",
    ]


def test_the_order_is_that_of_cuda_visible_devices():
    text = cudatrace("devices", env={"CUDA_VISIBLE_DEVICES": 1}).stdout
    assert text.startswith("1 GPU with CUDA_VISIBLE_DEVICES='1';")
    assert "Device 0: Simulated GPU 1" in text


def test_it_creates_no_context(tmp_path):
    cudatrace("devices", env={"STANDIN_COUNTS": tmp_path / "calls"})
    calls = (tmp_path / "calls").read_text()
    assert "cuDeviceGetName" in calls
    assert "Ctx" not in calls


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"STANDIN_DEVICES": 0}, "the driver is installed, but finds no device\n"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "finds no device with CUDA_VISIBLE_DEVICES=''"),
        ({"STANDIN_CALLS": "cuInit=34"}, "the toolkit's stub"),
        ({"STANDIN_CALLS": "cuInit=803"}, "are of different versions"),
        ({"STANDIN_CALLS": "cuInit=999"}, "the driver did not start: CUDA_ERROR_UNKNOWN (999)"),
    ],
)
def test_it_says_why_there_is_none(variables, reason):
    done = cudatrace("devices", env=variables, status=1)
    assert (done.stdout, done.stderr[:19]) == ("", "cudatrace: no GPU: ")
    assert reason in done.stderr


def test_it_says_so_if_no_driver_loads(tmp_path):
    # An empty file also hides the driver of a machine that has one.
    (tmp_path / "libcuda.so.1").touch()
    done = cudatrace("devices", env={"LD_LIBRARY_PATH": tmp_path}, status=1)
    assert "NVIDIA's driver is not installed" in done.stderr
    assert "libcuda.so.1" in done.stderr
