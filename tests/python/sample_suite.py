"""A user's tests. Those that the plugin must fail have `planted` in their names."""

import ctypes
import gc
import unittest

import cudatrace
import pytest
import standin
import vendor

cuda = standin.load()
MIB = 1 << 20
gc.disable()  # only the plugin collects


def grab(size):
    block = ctypes.c_void_p()
    cuda.cudaMalloc(ctypes.byref(block), size)  # mark grab
    return block.value


class Buffer:
    def __init__(self, size=100):
        self.address = grab(size)

    def __del__(self):
        cuda.cudaFree(self.address)


def choose_device(index):
    if cuda.cudaSetDevice(index):
        raise RuntimeError


@pytest.fixture
def scratch():
    block = grab(MIB)
    yield block
    cuda.cudaFree(block)


@pytest.fixture
def buffer():
    return Buffer()


@pytest.fixture
def careless():
    return grab(77)  # mark careless


@pytest.fixture(scope="module")
def model():
    block = grab(64 * MIB)
    yield block
    cuda.cudaFree(block)
    grab(64 * MIB)


@pytest.fixture(scope="session")
def table():
    return grab(64 * MIB)


def test_no_cuda():
    assert cudatrace.is_traced()


def test_planted_block():
    grab(3 * MIB)  # mark block


def test_planted_stream():
    cuda.cudaStreamCreate(ctypes.byref(ctypes.c_void_p()))  # mark stream


def test_planted_error():
    cuda.cudaSetDevice(9)  # mark error


def test_planted_in_a_fixture(careless):
    assert careless


@pytest.mark.parametrize("size", [pytest.param(5, id="planted"), 6])
def test_one_site(size):
    block = grab(size)
    if size == 6:
        cuda.cudaFree(block)


def test_fixtures_that_free(scratch, buffer):
    assert scratch and buffer


@pytest.mark.limit_gpu_memory("1 MiB")
def test_wider_fixtures(scratch, model, request):
    assert request.getfixturevalue("table")


def test_a_frameworks_cache_and_its_probe():
    vendor.compute(cuda)


def test_garbage():
    cycle = [Buffer()]
    cycle.append(cycle)


def test_kept_on_purpose():
    assert cudatrace.keep(grab(1))


def test_suppressed():
    grab(1)
    cuda.cudaSetDevice(9)


class TestAttributes:
    def setup_method(self):
        self.buffer = Buffer()

    def test_on_the_instance(self):
        assert self.buffer


class TestUnittest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.shared = grab(1)

    def test_attribute_and_awaited_error(self):
        self.buffer = Buffer()
        self.assertRaises(RuntimeError, choose_device, 9)


def test_an_awaited_error():
    held = Buffer()
    with pytest.raises(RuntimeError) as caught:
        choose_device(9)
    assert caught and held


def test_planted_after_an_awaited_error():
    with pytest.raises(RuntimeError):
        choose_device(9)
    cuda.cudaSetDevice(8)  # mark after


@pytest.mark.allow_cuda_errors(reason="it reads the status")
def test_a_checked_status():
    assert cuda.cudaSetDevice(9) == 101


@pytest.mark.allow_gpu_leak(reason="known")
def test_a_known_leak():
    grab(MIB)


@pytest.mark.allow_gpu_leak("1 KiB")
@pytest.mark.parametrize("size", [1024, pytest.param(1025, id="planted")])
def test_a_bounded_leak(size):
    grab(size)


@pytest.mark.allow_gpu_leak
def test_planted_error_beside_a_known_leak():
    cuda.cudaSetDevice(9)


@pytest.mark.limit_gpu_memory("1.5MB")
@pytest.mark.parametrize("size", [1_500_000, pytest.param(1_500_001, id="planted")])
def test_peak(size):
    Buffer(size)


@pytest.mark.limit_gpu_memory("much")
def test_planted_marker():
    pass


def test_planted_assertion():
    held = grab(1)
    assert cuda.cudaSetDevice(9) == 0, held  # mark assertion


@pytest.mark.xfail(reason="it leaks")
def test_expected_to_fail():
    grab(1)


@pytest.mark.limit_gpu_memory(0)
def test_last_one_tears_wider_fixtures_down(model):
    assert model
