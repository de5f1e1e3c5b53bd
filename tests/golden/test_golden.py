"""Each stage writes the stored bytes. After a change that is meant, run `make golden`."""

import pytest

from fus_ir.files import read_dag, read_plan, to_json
from golden.stages import PROGRAMS, STORED, stage_outputs


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_stage_writes_the_stored_files(name):
    outputs = stage_outputs(name)
    assert sorted(outputs) == sorted(path.name for path in (STORED / name).iterdir())
    for file, text in outputs.items():
        assert text == (STORED / name / file).read_text("utf-8"), f"{file}: see `make golden`"


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize(("suffix", "read"), [("dag.json", read_dag), ("plan.json", read_plan)])
def test_a_stored_file_reads_and_writes_back_the_same(name, suffix, read):
    path = STORED / name / f"{name}.{suffix}"
    assert to_json(read(path)).encode() == path.read_bytes()
