"""The raw results: one JSON line for each measurement, saved as soon as it is made."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

OURS = ("auto", "unfused")
COPY = "copy"


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    workload: str
    spelling: str
    """One of `OURS`, `COPY` or a peer's spelling."""
    target: str = "cuda"
    device: str = ""
    n: int = 0
    traffic_bytes: int = 0
    """Inputs plus outputs."""
    ms: float | None = None
    error: float | None = None
    """Relative to float64 NumPy."""
    compile_s: float | None = None
    failure: str | None = None
    """Why there is no time."""


def save(path: Path, result: Result) -> None:
    line = result.model_dump_json(exclude_defaults=True)
    with path.open("a") as file:
        print(line, file=file)


def load(paths: list[Path]) -> list[Result]:
    """A later measurement replaces an earlier one of the same thing."""
    lines = (line for path in paths for line in path.read_text().splitlines())
    results = map(Result.model_validate_json, lines)
    return list({(r.workload, r.spelling, r.target): r for r in results}.values())
