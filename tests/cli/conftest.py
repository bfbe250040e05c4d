import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from kentroid.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command in a scratch folder that holds the examples."""
    shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(command, *more):
        with pytest.raises(SystemExit) as stopped:
            main([*command.split(), *more])
        return Outcome(stopped.value.code, *capfd.readouterr())

    return run
