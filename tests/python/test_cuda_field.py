"""longwave.field on a CUDA device, against the CPU, for each way of describing an array."""

import longwave
import pytest
import torch
from longwave import field

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

BUSY = 400_000_000  # cycles for which a stream is held up


def everything(device):
    random = torch.Generator().manual_seed(0)
    positions, values, plane = (
        torch.randn(shape, generator=random).to(device) for shape in [(200,), (200, 2, 5), (2, 5, 300)]
    )
    ids = torch.randint(49152, (4, 3), generator=random).to(device).T
    bumps = field.encode(ids, 49152)
    return [
        *field.splat(3 * positions, values.flatten(1)),
        field.reconstruct(field.project(plane)),
        field.viscous_step(plane.clone(), 0.01, 0.01),
        field.update(plane[0].clone(), field.vorticity(plane), decay=0.5, taper=0.3),
        *field.step(field.StepState.zeros(5, 300, like=plane), 3 * positions, values),
        field.flatten_skew(plane.exp()),
        bumps,
        field.decode(bumps, 4, 49152) - ids,
    ]


def test_every_operator_agrees_with_the_cpu():
    with torch.cuda.stream(torch.cuda.Stream()):
        for got, wanted in zip(everything("cuda"), everything("cpu"), strict=True):
            assert got.is_cuda
            assert (got.cpu() - wanted).double().norm() <= 2e-5 * wanted.double().norm()


def test_bad_data_and_mixed_devices_are_refused():
    x = torch.zeros(3, 64, device="cuda")
    with pytest.raises(ValueError, match=r"^delta must be on cuda:0, as weights is, not on the CPU"):
        field.update(x, x.cpu())
    with pytest.raises(ValueError, match=f"^ids has {2**32} at index 1"):
        field.encode(torch.tensor([1, 2**32], device="cuda"), 10)
    x[1, 5] = torch.nan
    with pytest.raises(longwave.NumericError, match=r"^channel 1 "):
        field.viscous_step(x, 0.1, 0.1)


class Interface:
    def __init__(self, tensor, stream):
        self.tensor = tensor
        self.__cuda_array_interface__ = tensor.__cuda_array_interface__ | {"version": 3, "stream": stream}


class Capsules:
    def __init__(self, tensor, _):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


@pytest.mark.parametrize("kind", [Interface, Capsules])
@pytest.mark.parametrize("shares_stream", [True, False])
def test_other_libraries_arrays_are_used_in_place_and_in_order(kind, shares_stream):
    weights, delta = torch.zeros(2, 4, 100, device="cuda")[..., :90]
    field.update(weights, delta.add_(0))  # the first use of a kernel may wait for the device
    torch.cuda.synchronize()
    late = torch.cuda.Stream()
    stream = late if shares_stream else torch.cuda.Stream()
    with torch.cuda.stream(late):
        torch.cuda._sleep(BUSY)
        delta.add_(3)
        field.update(kind(weights, stream.cuda_stream), kind(delta, late.cuda_stream), rate=2)
        if kind is Interface and shares_stream:
            assert not late.query()
        assert (weights == 6).all()


def test_other_libraries_need_an_output():
    x = torch.randn(2, 64, device="cuda")
    out = torch.empty(2, 8, device="cuda")
    torch.cuda.synchronize()
    with pytest.raises(ValueError, match=r"^out must be given"):
        field.project(Interface(x, None), 8)
    field.project(Interface(x, None), 8, out=Interface(out, None))
    assert torch.equal(out, field.project(x, 8))

    host = Interface(x, None)
    host.__cuda_array_interface__["data"] = x.cpu().data_ptr(), False
    with pytest.raises(ValueError, match="CUDA does not know its memory"):
        field.flatten_skew(host)
