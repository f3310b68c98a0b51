"""A user's tests. `pytest --cudatrace` must fail just those with `planted` in their names."""

import ctypes

import cupy
import pytest
import torch

MIB = 1 << 20


@pytest.fixture(scope="module")
def model():
    return torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.Flatten()).cuda()


@pytest.fixture(scope="session")
def table():
    address = cupy.cuda.runtime.malloc(64 * MIB)
    yield address
    cupy.cuda.runtime.free(address)


@pytest.fixture
def scratch():
    address = cupy.cuda.runtime.malloc(MIB)
    yield address
    cupy.cuda.runtime.free(address)


@pytest.fixture
def driver():
    """With a current context."""
    torch.ones(1, device="cuda").item()
    return ctypes.CDLL("libcuda.so.1")


def test_torch_product():
    ones = torch.ones(64, 64, device="cuda")
    assert (ones @ ones)[0, 0].item() == 64


def test_torch_training_step(model):
    model(torch.ones(2, 3, 16, 16, device="cuda")).sum().backward()
    assert model[0].bias.grad[0].item() > 0


def test_torch_stream_and_pinned_memory():
    with torch.cuda.stream(torch.cuda.Stream()):
        assert torch.ones(8).pin_memory().cuda(non_blocking=True).sum().item() == 8


def test_torch_awaited_shortage():
    with pytest.raises(torch.cuda.OutOfMemoryError):
        torch.empty(1 << 42, dtype=torch.uint8, device="cuda")


def test_cupy_solve_and_transform():
    solution = cupy.linalg.solve(2 * cupy.eye(8), cupy.ones(8))
    assert float(cupy.fft.fft(solution)[0].real) == pytest.approx(4)


@pytest.mark.limit_gpu_memory("8 MiB")
def test_fixtures(table, scratch):
    assert table != scratch


@pytest.mark.allow_gpu_leak("1 MiB")
def test_known_leak():
    assert cupy.cuda.runtime.malloc(MIB)


def test_planted_block():
    cupy.cuda.runtime.malloc(3 * MIB)  # shown by test_planted_block


def test_planted_stream(driver):
    driver.cuStreamCreate(ctypes.byref(ctypes.c_void_p()), 0)  # shown by test_planted_stream


def test_planted_error(driver):
    driver.cuMemFree_v2(ctypes.c_void_p(8))  # shown by test_planted_error


@pytest.mark.limit_gpu_memory("64 MiB")
def test_planted_peak():
    torch.empty(512 * MIB, dtype=torch.uint8, device="cuda")
