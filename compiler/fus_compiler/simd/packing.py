"""Transposes, once, each operand that a product would otherwise gather again and again.

A vector loads neighbouring scalars. Where a product's lanes walk an operand by a larger stride,
as in `A @ B.T`, a copy with that axis last is made first.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fus_compiler.mapping.inlining import copy_call
from fus_compiler.mapping.steps import Access, Body, Choose, Compute, Repeat, Step, computes
from fus_ir.dag import Use, Value
from fus_ir.types import Shape, dense_strides


def lane_axis(shape: Shape) -> int | None:
    """The axis that the lanes of a vector share."""
    return max((axis for axis, extent in enumerate(shape) if extent > 1), default=None)


def packed(body: Body) -> Body:
    origins = {new: body.origins[step] for step in body.steps for new in _packed([step])}
    steps = tuple(origins)
    made = {step.result.id: step.result for step in computes(steps)}
    return replace(body, steps=steps, origins=origins, values=body.values | made)


def _packed(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        match step:
            case Choose():
                then, otherwise = tuple(_packed(step.then)), tuple(_packed(step.otherwise))
                yield replace(step, then=then, otherwise=otherwise)
            case Repeat():
                yield replace(step, body=tuple(_packed(step.body)))
            case Compute() if step.reduces and (axis := lane_axis(step.shape)) is not None:
                args = list(step.args)
                for number, arg in enumerate(step.args):
                    if arg.data is None and arg.strides[axis] not in (0, 1):
                        copy, args[number] = _pack(step, number, axis)
                        yield copy
                yield replace(step, args=tuple(args))
            case Compute():
                yield step


def _pack(step: Compute, number: int, last_axis: int) -> tuple[Compute, Access]:
    """The step that copies an operand, and the same view of the copy."""
    arg = step.args[number]
    axes = [axis for axis, stride in enumerate(arg.strides) if stride and axis != last_axis]
    axes.append(last_axis)
    shape = tuple(arg.shape[axis] for axis in axes)
    copy = Value(id=f"{step.result.id}/%packed{number}", dtype=arg.value.dtype, shape=shape)
    source = replace(arg, shape=shape, strides=tuple(arg.strides[axis] for axis in axes))
    call = copy_call(Use(value=arg.value.id), copy, step.call.at)
    strides = dict(zip(axes, dense_strides(shape), strict=True))
    view = Access(copy, arg.shape, tuple(strides.get(axis, 0) for axis in range(len(arg.shape))))
    return Compute("elementwise", call, copy, (source,)), view
