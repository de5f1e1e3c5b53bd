"""Builds one file of a generated folder, by that folder's own Makefile and through the cache."""

import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fus.cache import cached
from fus.machine import find_nvcc
from fus_compiler.emit.files import support_files
from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.plan import Target

# An outer make's options and variables must not reach ours.
MAKE_ENVIRONMENT = ("MAKEFLAGS", "MFLAGS", "GNUMAKEFLAGS", "MAKEFILES", "SANITIZE", "SANITIZERS")
NVCC_ENVIRONMENT = ("NVCCFLAGS", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")

Files = Mapping[str, str]


def build_program(files: Files, target: Target, optimize: bool) -> Path:
    """A shared library with the functions of the program's header."""
    sources = {name: text for name, text in files.items() if name != "check.cpp"}
    if target == "cuda":
        return _make("program.so", sources, _nvcc_variables())
    variables = _cxx_variables(optimize)
    return _make("program.so", sources, variables, "fus_emu.o")


def build_reference(files: Files) -> Path:
    """A shared library with draw, reference and compare. All plans of a DAG share it."""
    plan_free = {n: text for n, text in files.items() if n != "host.cpp" and not n.endswith(".cu")}
    return _make("reference.so", plan_free, _cxx_variables(True), "fus_check.o", "fus_draw.o")


def _cxx_variables(optimize: bool) -> dict[str, str]:
    compiler = os.environ.get("CXX") or "g++"
    flags = "-O1" if optimize else "-O0"
    return {"TARGET": "emu", "CXX": compiler, "CXXFLAGS": flags, "LDFLAGS": ""}


def _nvcc_variables() -> dict[str, str]:
    nvcc = find_nvcc()
    if nvcc is None:
        hint = "put it on PATH, set CUDA_HOME, or run: pip install 'fus-compiler[nvcc]'"
        raise Error(Diagnostic("the target cuda needs nvcc, which was not found", hint=hint))
    # The wheels keep the runtime in lib, where nvcc does not look.
    library_flag = shlex.quote(f"-L{nvcc.parent.parent / 'lib'}")
    return {"TARGET": "cuda", "NVCC": shlex.quote(str(nvcc)), "LDFLAGS": library_flag}


def _make(goal: str, files: Files, variables: dict[str, str], *support_objects: str) -> Path:
    compilers = (variables["NVCC"], "g++") if "NVCC" in variables else (variables["CXX"],)
    machine = [
        platform.machine(),
        platform.libc_ver(),
        [_version(compiler) for compiler in compilers],
        [os.environ.get(name) for name in NVCC_ENVIRONMENT],
    ]

    def support(name: str) -> Path:
        """Its rule fixes how it is optimised, so every program shares it."""
        recipe = [name, support_files(), machine]
        return cached(recipe, ".o", lambda: _run_make(name, files, variables, {}))

    def product() -> bytes:
        return _run_make(goal, files, variables, {name: support(name) for name in support_objects})

    return cached([goal, files, variables, machine], ".so", product)


def _run_make(goal: str, files: Files, variables: Files, prebuilt: Mapping[str, Path]) -> bytes:
    _version("make")
    with TemporaryDirectory(prefix="fus-") as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        (out := Path(folder, "out")).mkdir()
        for name, path in prebuilt.items():
            shutil.copyfile(path, out / name)

        command = ["make", "--silent", "--jobs=2", "OUT=out", f"out/{goal}"]
        command += [f"--assume-old=out/{name}" for name in prebuilt]
        command += [f"{name}={value.replace('$', '$$')}" for name, value in variables.items()]
        environment = {k: v for k, v in os.environ.items() if k not in MAKE_ENVIRONMENT}
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace"
        )
        if done.returncode != 0:
            hint = "if the compiler itself works, this is a bug in fus; fus-gen writes the code out"
            raise Error(Diagnostic(f"the build failed:\n{done.stderr.rstrip()}", hint=hint))
        return (out / goal).read_bytes()


@cache
def _version(tool: str) -> str:
    try:
        return subprocess.check_output([*shlex.split(tool), "--version"], text=True)
    except (OSError, subprocess.CalledProcessError):
        hint = "fus needs make and a C++17 compiler; on Debian, run: apt install make g++"
        raise Error(Diagnostic(f"cannot run {tool}", hint=hint)) from None
