"""The examples of docs/python.md run as they are written."""

import re

import numpy as np
import pytest

import fus
from harness import SAMPLES


@pytest.mark.skipif(fus.default_target() != "cpu", reason="on a GPU, checking needs PyCUDA")
def test_the_examples_run():
    names = {}
    for example in re.findall(
        r"(?s)```python\n(.*?)```", (SAMPLES / "../docs/python.md").read_text()
    ):
        exec(example, names)
    np.testing.assert_allclose(names["x"], 1.3, rtol=1e-6)
