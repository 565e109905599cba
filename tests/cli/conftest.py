from pathlib import Path

import pytest

from fastdist._cli import main
from tests.cli.running import FILMS, ICONS, POINTS


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Runs a command in a folder of the given files. Returns the output, or the error if one is expected."""
    monkeypatch.chdir(tmp_path)

    def run(command, files=None, status=0):
        for name, content in {"points.csv": POINTS, **(files or {})}.items():
            Path(name).write_bytes(content.encode())
        try:
            code = main([{"ICONS": str(ICONS), "FILMS": str(FILMS)}.get(word, word) for word in command.split()])
        except SystemExit as exit:
            code = exit.code
        out, run.summary = capfd.readouterr()
        assert code == status, run.summary
        if status:
            assert (out, run.summary.count("\n")) == ("", 1)
        return run.summary if status else out

    return run
