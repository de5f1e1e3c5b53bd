"""Scalar types, shapes and strided views: the vocabulary of both files."""

from enum import StrEnum
from functools import cached_property
from math import prod
from string import digits
from typing import Annotated, Self, get_origin

from pydantic import BaseModel, ConfigDict, FailFast, Field, model_validator

Shape = tuple[Annotated[int, Field(ge=0)], ...]
Extent = tuple[str | Annotated[int, Field(ge=0)], ...]
"""Lengths of axes: numbers, or the names of sizes that are known only at run time."""

BATCH_SIZE = "batch.size"
"""The name of N among those sizes. No program can give a table's size this name."""


class Model(BaseModel):
    """Part of a file: immutable, and strict, so that a misspelt key is never ignored."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: object) -> None:
        """A list is read to its first fault. The reports of millions would fill the memory."""
        for field in cls.model_fields.values():
            if get_origin(field.annotation) is tuple:
                field.metadata = [*field.metadata, FailFast()]


_NUMPY_KINDS = {"i": "int", "u": "uint", "f": "float", "bf": "bfloat", "c": "complex"}


class DType(StrEnum):
    BOOL = "bool"
    I32 = "i32"
    I64 = "i64"
    U32 = "u32"
    U64 = "u64"
    F32 = "f32"
    F64 = "f64"
    C64 = "c64"
    C128 = "c128"
    U8 = "u8"
    F16 = "f16"
    BF16 = "bf16"

    @cached_property
    def bytes(self) -> int:
        return 1 if self is DType.BOOL else int(self.lstrip("iufbc")) // 8

    @property
    def is_storage(self) -> bool:
        """Such a scalar can be moved and cast, but not computed with."""
        return self in ("u8", "f16", "bf16")

    @property
    def is_float(self) -> bool:
        return self in ("f32", "f64")

    @property
    def is_complex(self) -> bool:
        return self in ("c64", "c128")

    @property
    def is_integer(self) -> bool:
        return self in ("i32", "i64", "u32", "u64")

    @property
    def is_unsigned(self) -> bool:
        return self in ("u32", "u64")

    @property
    def real(self) -> "DType":
        """The type of a complex number's parts; any other type itself."""
        return DType(f"f{4 * self.bytes}") if self.is_complex else self

    @property
    def reads_as(self) -> "DType":
        """The type in which a storage type is computed with; any other type itself."""
        return DType.I32 if self is DType.U8 else DType.F32 if self.is_storage else self

    @cached_property
    def numpy_name(self) -> str:
        """NumPy knows `bfloat16` only once the package ml_dtypes is imported."""
        if self is DType.BOOL:
            return "bool"
        return f"{_NUMPY_KINDS[self.rstrip(digits)]}{8 * self.bytes}"


def type_name(dtype: DType, shape: Extent) -> str:
    """The type as a program spells it: `f32` or `f32[3, 3]`."""
    return f"{dtype}[{', '.join(map(str, shape))}]" if shape else str(dtype)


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
