"""Commands that would take minutes, or change this machine, in their cheapest real form."""

import re

# By what a command starts with: what is added to its end.
_ADDED = {
    r"apt install": "--simulate",
    r"pip install": "--dry-run",
    r"fus bench(?!.* -n )": "-n 1000",
    r"make .*\.bench": "ARGS='-n 1000'",
    r"make test": "PYTEST_FLAGS='--numprocesses 0 tests/ir/test_files.py'",
    r"python -m bench_control": "--only fus -n 100",
    r"python -m bench_gallery ": "--only twist --mib 0.1",
    r"python -m bench_linalg": "inv_f32:2 --mib 0.1",
}
_PREAMBLE = r"""(\w+=("[^"]*"|\S*) )*(\.venv/bin/)?"""
_BENCH = re.compile(r'(make bench.*?)(?: BENCH_FLAGS="(.*)")?')


def cheapened(commands: str) -> str:
    return "\n".join(_cheapened(re.sub(r"\s+#.*", "", line)) for line in commands.splitlines())


def _cheapened(command: str) -> str:
    if bench := _BENCH.fullmatch(command):
        return f'{bench[1]} BENCH_FLAGS="{_fewest_workloads(bench[2] or "")} --mib 0.1"'
    added = (more for start, more in _ADDED.items() if re.match(_PREAMBLE + start, command))
    return " ".join([command, *added])


def _fewest_workloads(flags: str) -> str:
    """A sweep keeps one of its sizes. `small` is read, and then left out."""
    if not flags:
        return "norm_chain"
    return re.sub(r"(_f32|_f64)\b", r"\1:3", flags) + " --skip small"
