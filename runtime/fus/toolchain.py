"""Builds native code through the cache: a generated folder by its own Makefile, and `support/`.

A build's key holds its sources, its flags, and all that tells one compiler or CPU from another.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fus.cache import cached
from fus.machine import find_nvcc, gpu_capability, install_hint
from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.plan import Target

SUPPORT = Path(__file__).parent / "support"

# An outer make's options and variables must not reach ours.
MAKE_ENVIRONMENT = ("MAKEFLAGS", "MFLAGS", "GNUMAKEFLAGS", "MAKEFILES", "SANITIZE", "SANITIZERS")
COMPILER_ENVIRONMENT = (
    *("NVCCFLAGS", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"),
    *("CXXFLAGS", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"),
)

Files = Mapping[str, str]


def build_program(files: Files, target: Target, optimize: bool) -> Path:
    """A shared library with the functions of the program's header."""
    sources = {name: text for name, text in files.items() if name != "check.cpp"}
    sorts = [f"fus_sort_{dtype}.o" for dtype in _setting(files, "SORTED_TYPES").split()]
    match target:
        case "cuda":
            variables = _nvcc_variables() | {"ARCH": _setting(files, "ARCH")}
            return _make("program.so", sources, variables, *sorts)
        case "cpu":
            flags = os.environ.get("CPUFLAGS") or "-march=native"
            variables = _cxx_variables(TARGET="cpu", CPUFLAGS=flags)
            return _make("program.so", sources, variables, *sorts)
        case "emu":
            return _make("program.so", sources, _emu_variables(optimize), "fus_emu.o", *sorts)
        case "opencl":  # The host only queues work, so it need not be optimised.
            return _make("program.so", sources, _opencl_variables() | {"CXXFLAGS": "-O0"})


def build_reference(files: Files) -> Path:
    """A shared library with draw, reference and compare. All plans of a DAG share it."""
    kernels = {name for name in files if name.endswith((".cu", ".cl"))}
    kernels -= {*_setting(files, "SUPPORT_HEADERS").split()}
    planned = {"host.cpp", "kernels.cpp", *kernels}
    plan_free = {name: text for name, text in files.items() if name not in planned}
    return _make("reference.so", plan_free, _emu_variables(True), "fus_check.o", "fus_draw.o")


def build_gpu_support() -> Path:
    variables = _nvcc_variables() | {"ARCH": f"sm_{gpu_capability()}"}
    return _make("gpu.so", _support_sources("gpu.cu"), variables)


def build_opencl_support(headers: Files) -> Path:
    return _make("opencl.so", {**headers, **_support_sources("opencl.cpp")}, _opencl_variables())


def build_xla_support(headers: Path, version: str, port_count: int) -> Path:
    """`version` is that of the headers, which an upgrade replaces in their folder."""
    flags = shlex.join(
        [f"-I{headers}", f"-DJAXLIB_VERSION={version}", f"-DPORT_COUNT={port_count}"]
    )
    return _make("xla.so", _support_sources("xla.cpp"), _cxx_variables(CXXFLAGS=flags))


def _setting(files: Files, name: str) -> str:
    """What the generated Makefile gives a variable."""
    found = re.search(rf"^{name} =(.*)", files["Makefile"], re.MULTILINE)
    return found[1].strip() if found else ""


def _support_sources(name: str) -> Files:
    paths = {"Makefile": SUPPORT / "support.mk", name: SUPPORT / name}
    return {its_name: path.read_text("utf-8") for its_name, path in paths.items()}


def _cxx_variables(**more: str) -> dict[str, str]:
    return {"CXX": os.environ.get("CXX") or "g++", "LDFLAGS": ""} | more


def _emu_variables(optimize: bool) -> dict[str, str]:
    return _cxx_variables(TARGET="emu", CXXFLAGS="-O1" if optimize else "-O0")


def _opencl_variables() -> dict[str, str]:
    return _cxx_variables(TARGET="opencl", OPENCL_LIBS=os.environ.get("OPENCL_LIBS") or "-lOpenCL")


def _nvcc_variables() -> dict[str, str]:
    nvcc = find_nvcc()
    if nvcc is None:
        hint = f"put it on PATH, set CUDA_HOME, or {install_hint('nvcc')}"
        raise Error(Diagnostic("the target cuda needs nvcc, which was not found", hint=hint))
    # The wheels keep the runtime in lib, where nvcc does not look.
    library_flag = shlex.quote(f"-L{nvcc.parent.parent / 'lib'}")
    return {"TARGET": "cuda", "NVCC": shlex.quote(str(nvcc)), "LDFLAGS": library_flag}


def _make(goal: str, files: Files, variables: dict[str, str], *support_objects: str) -> Path:
    tools = _tools(variables)

    def support(name: str) -> Path:
        """Its rule fixes how it is optimised, so every program shares it."""
        sources = {n: text for n, text in files.items() if n.startswith("fus_")}
        recipe = [name, sources, variables["TARGET"], variables.get("ARCH"), tools]
        return cached(recipe, ".o", lambda: _run_make(name, files, variables, {})).path

    def product() -> bytes:
        return _run_make(goal, files, variables, {name: support(name) for name in support_objects})

    return cached([goal, files, variables, tools], ".so", product).path


def _tools(variables: Files) -> list[object]:
    """What the variables' text does not tell."""
    commands = [f"{variables.get('CXX', 'g++')} --version"]
    if "NVCC" in variables:
        commands.append(f"{variables['NVCC']} --version")
    if "CPUFLAGS" in variables:  # The predefined macros say what `native` means here.
        commands.append(f"{variables['CXX']} {variables['CPUFLAGS']} -dM -E -x c++ {os.devnull}")
    environment = [os.environ.get(name) for name in COMPILER_ENVIRONMENT]
    return [platform.machine(), platform.libc_ver(), environment, *map(_answer, commands)]


def _answer(command: str) -> tuple[str, int]:
    """A tool's output and size; a wrapper script can change though the version stays."""
    words = tuple(shlex.split(command))
    path = shutil.which(words[0])
    if path is None:
        hint = "fus needs make and a C++17 compiler; on Debian, run: apt install make g++"
        raise Error(Diagnostic(f"cannot run {words[0]}", hint=hint))
    status = os.stat(path)
    return _output((path, *words[1:]), status.st_mtime_ns), status.st_size


@cache
def _output(command: tuple[str, ...], changed_at_ns: int) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise Error(Diagnostic(f"{shlex.join(command)} failed:\n{done.stderr.rstrip()}"))
    return done.stdout


def _run_make(goal: str, files: Files, variables: Files, prebuilt: Mapping[str, Path]) -> bytes:
    _answer("make --version")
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
            hint = "an error outside your own headers is a bug in fus; fus-gen writes the code out"
            raise Error(Diagnostic(f"the build failed:\n{done.stderr.rstrip()}", hint=hint))
        return (out / goal).read_bytes()
