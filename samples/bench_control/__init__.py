"""Times the samples with run-time control flow: `python -m bench_control`."""

import numpy as np

# numba-cuda names this alias as it loads, and NumPy 2.5 has dropped it.
vars(np).setdefault("row_stack", np.vstack)
