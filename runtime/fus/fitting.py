"""What follows from a call's types and shapes alone. It is worked out once for each, since small
batches are called often.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from fus.executable import Executable
from fus.memory import Layout, Memory, dtype_name
from fus.slots import Extents, common_extents, refusal
from fus_ir.types import Shape

STATUS_ROOM_BYTES = 256
"""The status stands before the workspace, which so keeps the allocation's alignment."""


@dataclass(frozen=True)
class Fit:
    """How arguments of given types and shapes fit a program."""

    extents: Extents
    n: int
    sizes: tuple[int, ...]
    """These two repeat `extents`, as a launch takes them."""
    from_host: tuple[int, ...]
    """The numbers of the uniforms that are yet to be converted and placed."""
    strided: tuple[int, ...]
    """The numbers of the arguments that need a dense copy."""
    shapes: tuple[Shape, ...]
    """Of the outputs."""
    new_outputs: tuple[Callable[[], Any], ...]
    new_scratch: Callable[[], Any] | None
    sizes_bytes: tuple[int, ...]
    """Of the arguments, and then the outputs."""
    is_streamed: bool


@lru_cache(maxsize=1024)
def fit_for(
    executable: Executable, memory: Memory, layouts: tuple[Layout | None, ...], n: int | None
) -> Fit:
    """Only a uniform may lack a layout."""
    require_reachable(executable, memory.on_gpu)
    leading, from_host, strided = {}, [], []
    for number, (slot, layout) in enumerate(zip(executable.arguments, layouts, strict=True)):
        may_convert = slot.uniform and not memory.on_gpu
        if layout is None or (may_convert and dtype_name(layout[0]) != slot.dtype):
            from_host.append(number)
            continue
        dtype, shape, is_dense = layout
        leading[slot] = slot.leading_axes(dtype_name(dtype), shape)
        if not is_dense:
            strided.append(number)

    extents, new_scratch = common_extents(leading, n), None
    workspace_bytes = executable.library.workspace_bytes(extents.n, extents.sizes.values())
    if workspace_bytes or executable.library.can_fail:
        new_scratch = memory.allocator((STATUS_ROOM_BYTES + workspace_bytes,), "uint8")
    outputs = executable.outputs
    return Fit(
        extents=extents,
        n=extents.n,
        sizes=tuple(extents.sizes.values()),
        from_host=tuple(from_host),
        strided=tuple(strided),
        shapes=tuple(slot.shape_for(extents) for slot in outputs),
        new_outputs=tuple(memory.allocator(s.shape_for(extents), s.dtype) for s in outputs),
        new_scratch=new_scratch,
        sizes_bytes=tuple(slot.bytes_for(extents) for slot in executable.slots),
        is_streamed=executable.on_gpu and not memory.on_gpu,
    )


def require_reachable(executable: Executable, on_gpu: bool) -> None:
    if on_gpu and not executable.on_gpu:
        message = f"the arrays are on a GPU, but the target is {executable.translation.target}"
        raise refusal(message, 'compile with target="cuda", or move the arrays to the host')
