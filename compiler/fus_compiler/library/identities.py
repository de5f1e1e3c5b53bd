"""What each reduction starts from."""

import numpy as np

from fus_ir.dag import ReduceOp
from fus_ir.types import DType


def identity_of(op: ReduceOp, dtype: DType) -> bool | int | float:
    """For `argmin` and `argmax`, the entry that no other loses to."""
    if op in ("sum", "any", "prod", "all"):
        return int(op in ("prod", "all"))
    lowest, highest = (-np.inf, np.inf) if dtype.is_float else (False, True)
    if dtype.is_integer:
        lowest, highest = np.iinfo(dtype.numpy_name).min, np.iinfo(dtype.numpy_name).max
    return lowest if op.endswith("max") else highest
