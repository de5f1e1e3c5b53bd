"""A copy of the checkout as `make setup` leaves it, in which a page's examples run in order."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from fus.machine import find_nvcc
from fus_ir.files import read_dag, read_device, read_plan
from manual.cheap_forms import cheapened
from manual.pages import ROOT, Example

_COPIED_FILES = ("Makefile", "pyproject.toml", "README.md", ".gitignore")
_COPIED_FOLDERS = ("docs", "samples")
_LINKED_FOLDERS = ("compiler", "ir_schema", "runtime", "tests")
_STAGES_FILES = shutil.ignore_patterns("*.json", "*.gen", ".*", "__pycache__")
_READERS = {"fus.dag": read_dag, "fus.plan": read_plan, "fus.device": read_device}
_NUMBER = r"\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?"


class Scratch:
    def __init__(self, home: Path) -> None:
        self.home, self.checkout = home, home / "checkout"
        self._python_so_far = ""
        for name in _COPIED_FOLDERS:
            shutil.copytree(ROOT / name, self.checkout / name, ignore=_STAGES_FILES)
        for name in _COPIED_FILES:
            shutil.copy(ROOT / name, self.checkout)
        for name in _LINKED_FOLDERS:
            (self.checkout / name).symlink_to(ROOT / name)
        _make_environment(self.checkout / ".venv")
        _write_script(home / "no-gpu/nvidia-smi", "#!/bin/sh\nexit 1\n")

    def run(self, example: Example) -> None:
        if example.file:
            write = _write_script if example.text.startswith("#!") else _write
            write(self.checkout / example.file, example.text)
        RUNNERS[example.language](self, example)

    def _shell(self, example: Example, commands: str, must_fail: bool = False) -> str:
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", commands],
            cwd=self.checkout,
            env=self._variables(shows_gpu="gpu" in example.markers),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert bool(done.returncode) == must_fail, f"{example.place}:\n{commands}\n{done.stdout}"
        return done.stdout

    def _variables(self, shows_gpu: bool) -> dict[str, str]:
        """Only an example that asks for the GPU sees it, so the others run alike everywhere."""
        folders = [self.checkout / ".venv/bin", *os.get_exec_path()]
        variables = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "PYTEST"))}
        if not shows_gpu:
            folders.insert(0, self.home / "no-gpu")
        if nvcc := find_nvcc():
            folders.append(nvcc.parent)
            variables["LIBRARY_PATH"] = str(nvcc.parents[1] / "lib")
        # pip reads this value as that of `build-isolation`.
        offline = {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1", "PIP_NO_BUILD_ISOLATION": "0"}
        path = os.pathsep.join(map(str, folders))
        return variables | offline | {"HOME": str(self.home), "PATH": path}

    def _commands(self, example: Example) -> None:
        self._shell(example, cheapened(example.text))

    def _session(self, example: Example) -> None:
        """Each command follows a `$`, and what it prints follows the command."""
        before, *turns = re.split(r"(?m)^\$ ", example.text)
        assert turns and not before, f"{example.place}: a session starts with `$ `"
        for turn in turns:
            command, _, shown = turn.partition("\n")
            printed = self._shell(example, cheapened(command), must_fail=": error: " in shown)
            _assert_shows(example, shown, printed)

    def _program(self, example: Example) -> None:
        path = example.file or _write(self.home / "example.fus", example.text)
        self._shell(example, f"fus check {path} --target cpu -n 257")

    def _python(self, example: Example) -> None:
        """It goes on from the page's earlier ones. A comment after `print` is what that prints."""
        if example.file:
            return
        self._python_so_far += example.text
        script = _write(self.home / "example.py", self._python_so_far)
        shown = re.findall(r"(?m)^print\(.*\)  # (.*)$", self._python_so_far)
        printed = self._shell(example, f"python {script}")
        _assert_shows(example, "...".join(["", *shown, ""]), printed)

    def _json(self, example: Example) -> None:
        read = _READERS[json.loads(example.text)["format"]]
        read(_write(self.home / "example.json", example.text))

    def _saved_only(self, example: Example) -> None:
        """A later example uses the file, or it is a drawing."""


RUNNERS = {
    "sh": Scratch._commands,
    "console": Scratch._session,
    "fus": Scratch._program,
    "python": Scratch._python,
    "json": Scratch._json,
    **dict.fromkeys(("c", "cpp", "diagram"), Scratch._saved_only),
}


def shows(shown: str, printed: str, numbers_vary: bool) -> bool:
    """Spacing does not count, and `...` stands for any text."""

    def plain(text: str) -> str:
        return "".join((re.sub(_NUMBER, "0", text) if numbers_vary else text).split())

    pattern = ".*".join(map(re.escape, plain(shown).split("...")))
    return bool(re.fullmatch(pattern, plain(printed)))


def _assert_shows(example: Example, shown: str, printed: str) -> None:
    is_shown = shows(shown, printed, numbers_vary="varies" in example.words)
    assert is_shown, f"{example.place} shows\n{shown}\nbut this was printed:\n{printed}"


def _make_environment(folder: Path) -> None:
    """One of its own that sees this one's packages, so that no example can change those."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    imports = (f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    _write(packages / "outer.pth", "".join(imports))
    _write_script(folder / "bin/pip", '#!/bin/sh\nexec python -m pip "$@"\n')
    scripts = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    for name in ("fus", "fus-parse", "fus-plan", "fus-gen"):
        shutil.copy(shutil.which(name, path=scripts), folder / "bin")
    for extra in ("fus", "dev", "bench", "cuda", "nvcc"):
        (folder / f".has-{extra}").touch()


def _write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def _write_script(path: Path, text: str) -> None:
    _write(path, text).chmod(0o755)
