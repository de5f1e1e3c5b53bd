"""Scalar types, shapes and strided views: the vocabulary of both files."""

from enum import StrEnum
from math import prod
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Shape = tuple[Annotated[int, Field(ge=0)], ...]


class Model(BaseModel):
    """Part of a file: immutable, and strict, so that a misspelt key is never ignored."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True
    )


class DType(StrEnum):
    BOOL = "bool"
    I32 = "i32"
    I64 = "i64"
    F32 = "f32"
    F64 = "f64"

    @property
    def bytes(self) -> int:
        return 1 if self is DType.BOOL else int(self[1:]) // 8

    @property
    def is_float(self) -> bool:
        return self[0] == "f"

    @property
    def is_integer(self) -> bool:
        return self[0] == "i"

    @property
    def numpy_name(self) -> str:
        if self is DType.BOOL:
            return "bool"
        return ("float" if self.is_float else "int") + self[1:]


def type_name(dtype: DType, shape: Shape) -> str:
    """The type as a program spells it: `f32` or `f32[3, 3]`."""
    return f"{dtype}{list(shape)}" if shape else str(dtype)


def dense_strides(shape: Shape) -> tuple[int, ...]:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


class View(Model):
    """Entry `index` of a view is scalar `offset + dot(index, strides)` of a row-major value.

    Slices, transposes, reshapes, diagonals and broadcasts (stride 0) are all views.
    """

    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0

    @model_validator(mode="after")
    def _has_a_stride_per_axis(self) -> Self:
        if len(self.shape) != len(self.strides):
            raise ValueError("a view needs one stride for each axis")
        return self

    @classmethod
    def dense(cls, shape: Shape) -> "View":
        return cls(shape=shape, strides=dense_strides(shape))
