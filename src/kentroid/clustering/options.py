"""The options of a fit: checked before any work, and spelled out again to repeat it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from pathlib import Path
from typing import Any

from kentroid.engine.errors import InputError
from kentroid.engine.fitting import Settings, require_number
from kentroid.engine.metrics import metric_named
from kentroid.tables.limits import MAX_K, check_limit
from kentroid.tables.scaling import check_scale
from kentroid.tables.table import ReadOptions

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class FitOptions(ReadOptions):
    k: int | range | str = "auto"
    metric: str = "euclidean"
    columns: Names = None
    exclude: Names = None
    weights: str | None = None
    scale: str | None = None
    missing_codes: bool = True
    effort: float | str = "auto"
    seed: int = 0
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.k, range):
            if not self.k or self.k.start < 2 or self.k.step < 0:
                raise InputError("A range of k must start at 2 or more and go up, as in 2-12.")
            check_limit(self.k[-1], MAX_K, "clusters")
        else:
            require_number("k", self.k, Integral, 1, also="auto")
            check_limit(0 if isinstance(self.k, str) else self.k, MAX_K, "clusters")
        require_number("seed", self.seed, Integral, 0)
        if not isinstance(self.weights, str | None):
            raise InputError("weights must be the name of a column.")
        check_scale(self.scaling)
        Settings(effort=self.effort)

    @property
    def scaling(self) -> str:
        """The scale in force. Hamming compares bits, which scaling would spoil."""
        default = "none" if metric_named(self.metric).binary else "standard"
        return self.scale or default

    def command(self, path: Path | None) -> str:
        """The command, or for a table with no file the Python call, that repeats the fit."""
        given = {f.name: v for f in fields(self) if (v := getattr(self, f.name)) != f.default}
        given["seed"] = self.seed
        given.pop("scheduler", None)  # a private address, and a report may go to outsiders
        if path is None:
            return f"kentroid.cluster(table, {', '.join(f'{n}={v!r}' for n, v in given.items())})"
        return command_line("fit", str(path), given)


def command_line(command: str, file: str, options: dict[str, Any]) -> str:
    """A command with its options, which go by their names in Python, quoted for a shell."""
    words = ["kentroid", command, f"./{file}" if file.startswith("-") and file != "-" else file]
    for name, value in options.items():
        flag = "-k" if name == "k" else f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            words.append(flag if value else flag.replace("--", "--no-"))
        elif isinstance(value, range):
            words += [flag, f"{value[0]}-{value[-1]}"]
        else:
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [flag, str(item)]
    return shlex.join(words)
