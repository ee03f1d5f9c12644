"""Arrays on a GPU, which may be the simulated one. The other side of DLPack is CUDA's driver."""

import ctypes
import runpy
from pathlib import Path

import numpy as np
import pytest
from splitting import assert_close, assert_equal, uneven

import shardwise as sw

pytestmark = pytest.mark.skipif(sw.default_backend() != "gpu", reason="there is no GPU")
A = np.arange(24.0).reshape(6, 4)
NON_BLOCKING = 1


@pytest.fixture
def cuda():
    """Calls the driver in this GPU's context. Arguments that are integers are of 64 bits."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()

    def call(name, *arguments):
        wide = (ctypes.c_uint64(each) if isinstance(each, int) else each for each in arguments)
        assert getattr(driver, name)(*wide) == 0, name

    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), sw.Device.gpu().id)
    call("cuCtxSetCurrent", context)
    yield call
    call("cuCtxSetCurrent", None)


@pytest.fixture
def stream(cuda):
    made = ctypes.c_void_p()
    cuda("cuStreamCreate", ctypes.byref(made), NON_BLOCKING)
    return made.value


def address_in(capsule):
    """A DLManagedTensor begins with the address of its elements."""
    pointer_of = ctypes.PYFUNCTYPE(
        ctypes.POINTER(ctypes.c_uint64), ctypes.py_object, ctypes.c_char_p
    )
    return pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")[0]


def test_numpy_operands_go_to_the_gpu_and_results_come_back():
    x = uneven(A)
    x.T[1, ::2] = [-1, -2, -3]
    expected = A.copy()
    expected[::2, 1] = [-1, -2, -3]
    assert x.device == sw.Device.gpu() and x.__dlpack_device__() == (2, x.device.id)
    assert_close((x * A).sum(0), (expected * A).sum(0))
    np.testing.assert_array_equal(np.from_dlpack(sw.asarray(A), device="cpu"), A)
    with pytest.raises(BufferError, match="host"):
        memoryview(sw.asarray(A))


@pytest.mark.parametrize("which", ["own", "default"])
def test_a_consumers_stream_waits_for_our_work(cuda, stream, which):
    x = sw.arange(24.0) + 1
    capsule, got = x[4:].__dlpack__(stream=stream if which == "own" else None), np.zeros(20)
    theirs = stream if which == "own" else 0
    cuda("cuMemcpyDtoHAsync_v2", got.ctypes.data, address_in(capsule), got.nbytes, theirs)
    cuda("cuStreamSynchronize", theirs)
    np.testing.assert_array_equal(got, np.arange(5, 25))


@pytest.mark.parametrize("is_dropped", [False, True])
def test_our_work_waits_for_a_consumers_write_on_the_default_stream(cuda, is_dropped):
    x = sw.zeros(24)
    capsule = x.__dlpack__(stream=1)
    cuda("cuMemcpyHtoDAsync_v2", address_in(capsule), A.ctypes.data, A.nbytes, 0)
    if is_dropped:
        del capsule
    assert_equal(x + 1, A.ravel() + 1)


def test_we_give_a_producer_our_stream_and_share_its_memory(cuda, stream):
    memory, event = sw.zeros(A.shape), ctypes.c_void_p()
    cuda("cuEventCreate", ctypes.byref(event), 2)
    held = memory.__dlpack__(stream=stream)
    cuda("cuMemcpyHtoDAsync_v2", address_in(held), A.ctypes.data, A.nbytes, stream)
    cuda("cuEventRecord", event, stream)

    class Producer:
        __dlpack_device__ = memory.__dlpack_device__

        def __dlpack__(self, *, stream, max_version):
            cuda("cuStreamWaitEvent", stream, event, 0)
            return memory.__dlpack__(stream=-1, max_version=max_version)

    x = sw.from_dlpack(Producer())
    assert_equal(x + 1, A + 1)
    x[0] = 7
    assert memory[0].tolist() == [7] * 4


def test_the_example_of_a_kernel(capsys):
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(Path(__file__).parents[3] / "apps/examples/python/vector_add.py")
    assert "10000 of 10000" in capsys.readouterr().out


def test_a_kernel_writes_through_a_view_and_its_arguments_are_checked():
    scale = sw.SourceModule("__global__ void scale(double* x, double by) { x[threadIdx.x] *= by; }")
    x = sw.asarray(A)
    scale.function("scale").launch(sw.out(x[:, 1]), 2.0, block=6)
    assert_equal(x, A * [1, 2, 1, 1])
    with pytest.raises(ValueError, match="by"):
        scale.function("scale").launch(sw.out(x), np.float32(2))
    with pytest.raises(ValueError, match="nonsense"):
        sw.SourceModule("nonsense")


@pytest.mark.usefixtures("folder")
def test_tiles_stream_through_the_gpu_into_a_file_that_is_written_in_the_background():
    a = np.random.default_rng(0).normal(size=(40, 4))
    sw.save("in.h5", "x", a, gzip=1, chunks=(7, 4))
    x = sw.load("in.h5", "x", streamed=True, tile=56)
    assert x.device == sw.Device.gpu()
    sw.save("out.h5", "z", (x[1:] - x[:-1] - x.mean(0)) / x.std(0))
    z = sw.load("out.h5", "z")
    with sw.File("state.h5", "w", background=True) as file:
        file.write("z", z)
        z += 1
    assert_close(sw.load("state.h5", "z"), (np.diff(a, axis=0) - a.mean(0)) / a.std(0))
