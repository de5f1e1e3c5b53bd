import os
import signal
import subprocess
import sys

import pytest


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, under a name such as people choose."""
    (path := tmp_path / "Meine Größen (2)").mkdir()
    monkeypatch.chdir(path)
    return path


@pytest.fixture
def command(folder):
    """Runs `fus`, `parse`, `plan` or `gen` as installed, in a process group of its own."""

    def run(name, *words, prepare=lambda: None, **environment):
        def in_child():
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # A job in the background ignores it.
            prepare()

        return subprocess.run(
            [sys.executable, "-c", f"from fus_compiler.cli.start import {name}; {name}()", *words],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            process_group=0,
            preexec_fn=in_child,
        )

    return run
