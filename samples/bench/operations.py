"""What the array libraries spell differently, each as its practised user would write it."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

Array = Any
"""An array of NumPy, PyTorch, JAX or CuPy, which share no static type."""
State = TypeVar("State")
Step = Callable[[State, Array], tuple[State, Array]]
Map = Callable[[State], State]
Test = Callable[[State], Array]


class NumPyOperations:
    scipy = "scipy"

    def __init__(self, xp: Any) -> None:
        self.xp = xp

    def cast(self, a: Array, dtype: Any) -> Array:
        return a.astype(dtype)

    def constant(self, numbers: Any, like: Array) -> Array:
        return self.xp.asarray(numbers, dtype=like.dtype)

    def count(self, n: int, like: Array) -> Array:
        """0 to n - 1 in 32 bits, on the device of `like`."""
        return self.xp.arange(n, dtype=self.xp.int32)

    def erf(self, a: Array) -> Array:
        return import_module(f"{self.scipy}.special").erf(a)

    def cumsum(self, a: Array) -> Array:
        """NumPy adds in order, and a long sum in 32 bits would stop growing."""
        return self.xp.cumsum(a, dtype="float64").astype(a.dtype)

    def sort(self, a: Array) -> Array:
        return self.xp.sort(a)

    def argsort(self, a: Array) -> Array:
        return self.xp.argsort(a, kind="stable")

    def pick(self, a: Array, columns: Array) -> Array:
        """One entry of each row."""
        return self.xp.take_along_axis(a, columns[:, None], 1)[:, 0]

    def filter(self, keep: Array, *arrays: Array) -> tuple[Array, ...]:
        kept = self.xp.where(keep)[0]
        return tuple(a[kept] for a in arrays)

    def scatter_add(self, rows: int, at: Array, a: Array) -> Array:
        sums = [self.xp.bincount(at, column, rows) for column in a.reshape(len(a), -1).T]
        return self.xp.stack(sums, -1, dtype=a.dtype).reshape(rows, *a.shape[1:])

    def scatter_min(self, start: Array, at: Array, a: Array) -> Array:
        least = start.copy()
        self.xp.minimum.at(least, at, a)
        return least

    def csr(self, entries: Array, columns: Array, bounds: Array, width: int) -> Array:
        matrix = import_module(f"{self.scipy}.sparse").csr_matrix
        return matrix((entries, columns, bounds), shape=(len(bounds) - 1, width))

    def scan(self, step: Step[State], state: State, series: Array) -> tuple[State, Array]:
        """As `jax.lax.scan`: along the first axis of `series`."""
        results = []
        for item in series:
            state, result = step(state, item)
            results.append(result)
        return state, self.xp.stack(results)

    def repeat(self, step: Map[State], state: State, most: int, goes_on: Test[State]) -> State:
        for _ in range(most):
            if not goes_on(state := step(state)):
                break
        return state

    def associative_scan(self, combine: Callable[..., Any], items: tuple[Array, ...]) -> Any:
        """By doubling, for want of anything built in."""
        for shift in (2**k for k in range((len(items[0]) - 1).bit_length())):
            later = combine([a[:-shift] for a in items], [a[shift:] for a in items])
            pairs = zip(items, later, strict=True)
            items = tuple(self.xp.concatenate([a[:shift], b]) for a, b in pairs)
        return items


class CuPyOperations(NumPyOperations):
    scipy = "cupyx.scipy"

    def cumsum(self, a: Array) -> Array:
        return self.xp.cumsum(a)

    def argsort(self, a: Array) -> Array:
        return self.xp.argsort(a)  # It is always stable.

    def scatter_add(self, rows: int, at: Array, a: Array) -> Array:
        sums = self.xp.zeros((rows, *a.shape[1:]), a.dtype)
        self.xp.add.at(sums, at, a)
        return sums


class TorchOperations(NumPyOperations):
    def __init__(self, xp: Any) -> None:
        super().__init__(xp)
        # `torch.compile` then compiles a loop's step once, where it would unroll the loop.
        for loop in ("scan", "repeat"):
            setattr(self, loop, _left_to_python(xp, getattr(self, loop)))

    def cast(self, a: Array, dtype: Any) -> Array:
        return a.to(dtype)

    def constant(self, numbers: Any, like: Array) -> Array:
        return self.xp.tensor(numbers, dtype=like.dtype, device=like.device)

    def count(self, n: int, like: Array) -> Array:
        return self.xp.arange(n, dtype=self.xp.int32, device=like.device)

    def erf(self, a: Array) -> Array:
        return a.erf()

    def cumsum(self, a: Array) -> Array:
        return a.cumsum(0)

    def sort(self, a: Array) -> Array:
        return a.sort().values

    def argsort(self, a: Array) -> Array:
        return a.argsort(stable=True)

    def pick(self, a: Array, columns: Array) -> Array:
        return a.gather(1, columns[:, None])[:, 0]

    def scatter_add(self, rows: int, at: Array, a: Array) -> Array:
        return a.new_zeros((rows, *a.shape[1:])).index_add_(0, at, a)

    def scatter_min(self, start: Array, at: Array, a: Array) -> Array:
        return start.scatter_reduce(0, at.long(), a, "amin")

    def csr(self, entries: Array, columns: Array, bounds: Array, width: int) -> Array:
        shape = len(bounds) - 1, width
        return self.xp.sparse_csr_tensor(bounds, columns, entries, shape, check_invariants=False)


def _left_to_python(torch: Any, loop: Callable[..., Any]) -> Any:
    return torch.compiler.disable(loop, recursive=False)


class JaxOperations(CuPyOperations):
    scipy = "jax.scipy"

    def __init__(self, xp: Any) -> None:
        super().__init__(xp)
        self.lax = import_module("jax.lax")

    def sort(self, a: Array) -> Array:
        return self.xp.sort(a, stable=False)

    def filter(self, keep: Array, *arrays: Array) -> tuple[Array, ...]:
        """Shapes are fixed, so the results are padded."""
        kept = self.xp.flatnonzero(keep, size=len(keep))
        return tuple(a[kept] for a in arrays)

    def scatter_add(self, rows: int, at: Array, a: Array) -> Array:
        return self.xp.zeros((rows, *a.shape[1:]), a.dtype).at[at].add(a)

    def scatter_min(self, start: Array, at: Array, a: Array) -> Array:
        return start.at[at].min(a)

    def csr(self, entries: Array, columns: Array, bounds: Array, width: int) -> Array:
        matrix = import_module("jax.experimental.sparse").CSR  # This one calls cuSPARSE.
        return matrix((entries, columns, bounds), shape=(len(bounds) - 1, width))

    def scan(self, step: Step[State], state: State, series: Array) -> tuple[State, Array]:
        state, results = self.lax.scan(step, state, series)
        return state, results

    def repeat(self, step: Map[State], state: State, most: int, goes_on: Test[State]) -> State:
        _, state = self.lax.while_loop(
            lambda now: (now[0] < most) & goes_on(now[1]),
            lambda now: (now[0] + 1, step(now[1])),
            (0, state),
        )
        return state

    def associative_scan(self, combine: Callable[..., Any], items: tuple[Array, ...]) -> Any:
        return self.lax.associative_scan(combine, items)


OPERATIONS = {
    "numpy": NumPyOperations,
    "cupy": CuPyOperations,
    "torch": TorchOperations,
    "jax.numpy": JaxOperations,
}
