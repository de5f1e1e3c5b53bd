"""PyTorch's own ways: gradients, tracing, streams and graphs."""

import sys

import pytest
from array_kinds import PICK, STEP, U, compiled, kinds, need, open_kind, picks, step, whole_numbers

import fus
from harness import call

A, X = whole_numbers(1000, 3, 3), whole_numbers(1000, 3)


@pytest.fixture
def torch():
    return need("torch")


@pytest.fixture(params=kinds("torch-cpu-cpu", "torch-cuda-cuda"))
def kind(request):
    return open_kind(request.param)


def test_no_gradient_is_dropped_silently(torch, kind):
    program, a, x = compiled(STEP, kind.target), kind.make(A), kind.make(X)
    learnt = torch.nn.Parameter(torch.tensor(U))
    with pytest.raises(fus.ArgumentError, match="U requires a gradient"):
        program(a, x, learnt, 2)
    with pytest.raises(fus.ArgumentError, match="x requires a gradient"):
        torch.func.grad(lambda x: program(a, x, U, 2).y.sum())(x)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(fus.Error, match="x requires"):
        program(a, torch.autograd.forward_ad.make_dual(x, x), U, 2)
    with torch.no_grad():
        kind.assert_equal(program(torch.nn.Parameter(a), x, learnt, 2), step(A, X))


def test_autograd_notices_that_out_was_written(torch, kind):
    a, x = kind.make(A), kind.make(X)
    loss = (x * torch.ones_like(x, requires_grad=True)).sum()
    compiled(STEP, kind.target)(a, x, U, 2, out=(None, x))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_in_place_in_inference_mode(torch, kind):
    with torch.inference_mode():
        out = kind.make(A), kind.make(X)
        compiled(STEP, kind.target)(*out, U, 2, out=out)
    kind.assert_equal(out, step(A, X))


def test_tensors_whose_memory_does_not_hold_their_values(torch, kind):
    program, a, x = compiled(STEP, kind.target), kind.make(A), kind.make(X)
    lazily_negated = torch.tensor(-2j, device=a.device).conj().imag
    kind.assert_equal(program(a[0].expand(1000, 3, 3), x, U, lazily_negated), step(A * 0 + A[0], X))
    with pytest.raises(fus.ArgumentError, match="x must be a strided PyTorch tensor"):
        program(a, x.to_sparse(), U, 2)
    with pytest.raises(fus.ArgumentError, match="these are on meta"):
        program(a.to("meta"), x.to("meta"), U, 2)
    with pytest.raises(fus.ArgumentError, match=r"inside a torch\.func transform"):
        torch.vmap(lambda a, x: program(a, x, U, 2))(a[None], x[None])


def test_inside_torch_compile(torch, kind):
    program = compiled(STEP, kind.target)

    # Inductor takes long to compile C++, and the CPU shows all that the operator must get right.
    @torch.compile(fullgraph=True, backend="inductor" if kind.target == "cuda" else "aot_eager")
    def model(a, x, s):
        results = program(a + 1, x, U=U, s=s, out=(None, x))
        return results.B * 2

    # More values of s than torch.compile would compile for.
    for n, s in ((1000, 2), *((7 + k, k / 4) for k in range(1, 12))):
        x = kind.make(X[:n])
        B, y = step(A[:n] + 1, X[:n], U, s)
        kind.assert_equal((model(kind.make(A[:n]), x, s), x), (B * 2, y))


@pytest.mark.parametrize("s", [1e300, 1j, True, [1, 2]])
def test_numbers_are_judged_inside_torch_compile_too(torch, s):
    program = compiled(STEP)
    model = torch.compile(lambda a, x: program(a, x, U.tolist(), s), backend="eager")
    with pytest.raises(fus.ArgumentError, match="error: s "):
        model(torch.tensor(A), torch.tensor(X))
    torch.compiler.reset()


FIRST_CALL_IS_TRACED = """
import sys
import fus
program = fus.compile(source=sys.argv[1], target=sys.argv[2])
import torch
a, x = torch.ones(2, 3, 3, device=sys.argv[2]), torch.ones(2, 3, device=sys.argv[2])
model = torch.compile(lambda a, x: program(a, x, a[0], 2).y, fullgraph=True, backend="eager")
before = model(a, x)
(a * torch.ones_like(a, requires_grad=True)).sum().backward()
print(before.sum().item(), program(a, x, a[0], 2).y.sum().item())
"""


def test_fus_before_torch_traced_first_and_after_a_backward_pass(kind):
    compiled(STEP, kind.target)
    done = call(sys.executable, "-c", FIRST_CALL_IS_TRACED, STEP, kind.target)
    assert done.stdout == "36.0 36.0\n", done.stderr


@pytest.mark.gpu
def test_work_goes_on_the_current_stream_and_does_not_wait(torch):
    kind, program = open_kind("torch-cuda-cuda"), compiled(STEP, "cuda", "unfused")
    a, filling, x = kind.make(A), kind.make(X), kind.make(X * 0)
    with torch.cuda.stream(side := torch.cuda.Stream()):
        program(a, x.clone().copy_(x), U, 1)  # Loading a kernel may wait.
        torch.cuda.synchronize()
        torch.cuda._sleep(2_000_000_000)
        late = x.clone().copy_(filling)
        results = program(a, late, U + 1, 3)
        del late
        assert not side.query()
        kind.assert_equal(results, step(A, X, U + 1, 3))


@pytest.mark.gpu
def test_a_graph_replays_on_new_data_and_keeps_its_host_uniforms(torch):
    kind = open_kind("torch-cuda-cuda")
    program, pick = compiled(STEP, "cuda", "unfused"), compiled(PICK, "cuda")
    a, x, host, chosen = kind.make(A * 0), kind.make(X), U.copy(), [*map(kind.make, picks(9))]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results, picked = program(a.mT, x, host, 2), pick(*chosen, 5).y
    host[...] = 0
    a.copy_(kind.make(A))
    graph.replay()
    kind.assert_equal(results, step(A.mT, X))
    assert picked.tolist() == [5] * 9


@pytest.mark.gpu
def test_dense_tensors_are_not_copied_even_in_place(torch):
    kind, program = open_kind("torch-cuda-cuda"), compiled(STEP, "cuda")
    arguments = [*map(kind.make, (A, X, U, U[0, 1]))]
    before = torch.cuda.memory_stats()["allocation.all.allocated"]
    program(*arguments, out=arguments[:2])
    assert torch.cuda.memory_stats()["allocation.all.allocated"] == before


@pytest.mark.gpu
def test_arrays_in_the_wrong_place_are_refused(torch):
    a, x = torch.tensor(A).cuda(), torch.tensor(X).cuda()
    for target, arguments, message in [
        ("cpu", (a, x, U), "on a GPU, but the target is cpu"),
        ("cuda", (a, x.cpu(), U), "x must be .* on cuda:0, not torch.Tensor on cpu"),
        ("cuda", (A, X, a[0]), "U must be numbers, a host array or a NumPy array"),
    ]:
        with pytest.raises(fus.ArgumentError, match=message):
            compiled(STEP, target)(*arguments, 2)
