"""Takes a program's text through every stage and runs it, as quickly as can be."""

import subprocess
from pathlib import Path

import fus
from fus.arrays import converted
from fus.machine import find_nvcc
from fus_compiler.emit.files import generate, write_files
from fus_compiler.frontend.parse import parse_source
from fus_compiler.planner.plan import make_plan

SAMPLES = Path(__file__).parents[1] / "samples"


def build_program(source, target="emu", strategy="auto", plan=None, params=None, name="program"):
    """`plan` is a `Plan`, or a function from the DAG to one."""
    dag = parse_source(source, name, {key: str(value) for key, value in (params or {}).items()})
    if plan is None:
        plan = make_plan(dag, strategy, target, fus.default_arch(target))
    return fus.build(dag, plan(dag) if callable(plan) else plan, target, optimize=False)


def run_program(source, arrays, target="emu", strategy="auto", plan=None, params=None, n=None):
    """The outputs by name. Arguments may be lists, and convert as they do for `fus run`."""
    built = build_program(source, target, strategy, plan, params)
    return fus.run(built, converted(built.ports, arrays)[0], n)


def call(*command, cwd=None):
    """Runs a command to its end, and returns it with its output as text."""
    return subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)


def generate_folder(source, folder, target="emu", strategy="auto", name="program"):
    """Writes what fus-gen would."""
    dag = parse_source(source, name, {})
    write_files(generate(dag, make_plan(dag, strategy, target, fus.default_arch(target))), folder)
    return folder


def nvcc_command():
    """The nvcc that fus would use, for the architecture that it would plan for."""
    nvcc = find_nvcc()
    return [nvcc, f"-arch={fus.default_arch()}", f"-L{nvcc.parents[1] / 'lib'}"]


def make(folder, *arguments):
    """Runs a generated Makefile, with the nvcc that fus would use."""
    nvcc = find_nvcc()
    tools = [f"NVCC={nvcc}", f"LDFLAGS=-L{nvcc.parents[1] / 'lib'}"] if nvcc else []
    return call("env", "MAKEFLAGS=", "make", "-s", "-j2", "-C", folder, *tools, *arguments)
