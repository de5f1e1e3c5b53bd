"""What this machine has: a GPU or none, and compilers. Nothing here initialises CUDA."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.plan import Plan, Target


@cache
def gpu_capability() -> int | None:
    """90 for compute capability 9.0. It is that of the first GPU that CUDA would show."""
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0].strip()
    if first in ("", "-1") or not shutil.which("nvidia-smi"):
        return None
    # nvidia-smi cannot select a MIG slice, which has the capability of the cards that hold one.
    card = "0" if first.startswith("MIG-") else first
    query = ["nvidia-smi", f"--id={card}", "--query-gpu=compute_cap", "--format=csv,noheader"]
    digits = subprocess.run(query, capture_output=True, text=True).stdout.strip().replace(".", "")
    return int(digits) if digits.isdigit() else None


def default_target() -> Target:
    return "cuda" if gpu_capability() else "cpu"


def target_for_plan(plan: Plan) -> Target:
    """`cuda` is what a plan says when it says nothing, and emu runs the very same kernels."""
    return "emu" if plan.target == "cuda" and not gpu_capability() else plan.target


def default_arch(target: Target = "cuda") -> str:
    """The newest built-in architecture whose code the GPU runs; with no GPU, a plan's default."""
    # Late: a cached program needs no compiler.
    from fus_compiler.mapping.device import ARCHITECTURES, usual_arch

    capability = gpu_capability() if target == "cuda" else None
    if capability is None:
        return usual_arch(target)
    known = sorted(int(arch.removeprefix("sm_")) for arch in ARCHITECTURES)
    if capability < known[0]:
        message = f"this GPU is sm_{capability}, and fus needs sm_{known[0]} or later"
        raise Error(Diagnostic(message, hint="use the target cpu"))
    return f"sm_{max(number for number in known if number <= capability)}"


def require_gpu() -> None:
    if gpu_capability() is None:
        message = "the target cuda needs an NVIDIA GPU, and nvidia-smi shows none"
        hint = "install NVIDIA's driver, or use the target cpu; emu runs CUDA kernels on the CPU"
        raise Error(Diagnostic(message, hint=hint))


def install_hint(extra: str) -> str:
    """By path, since the package is on no index."""
    return f"in a checkout of fus, run: pip install '.[{extra}]'"


def find_nvcc() -> Path | None:
    """On PATH, in CUDA_HOME, or where the `cuda-toolkit` wheels put it."""
    folders = os.get_exec_path()
    if home := os.environ.get("CUDA_HOME"):
        folders.append(os.path.join(home, "bin"))
    folders += [os.path.join(root, "nvidia", "cu13", "bin") for root in sys.path if root]
    found = shutil.which("nvcc", path=os.pathsep.join(folders))
    return Path(found).absolute() if found else None
