"""The manual's programs that need an optional package, and so cannot be doctests."""

import re
from pathlib import Path

import numpy as np
import pytest

import fastdist as fd

DOCS = Path(__file__).parents[1] / "docs"

pytestmark = pytest.mark.skipif(not DOCS.exists(), reason="needs the source")


def run(page, heading):
    """Runs the first program under a heading, and returns its variables."""
    section = (DOCS / page).read_text("utf-8").split(f"\n## {heading}\n")[1]
    variables = {}
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], variables)
    return variables


def test_the_largest_photo_is_kept(tmp_path, monkeypatch, capsys, rng):
    pytest.importorskip("imagehash")
    Image = pytest.importorskip("PIL.Image")
    (folder := tmp_path / "photos" / "2020").mkdir(parents=True)
    cat, dog = (Image.fromarray(rng.integers(0, 256, (8, 8, 3), np.uint8)).resize((400, 400)) for _ in range(2))
    cat.resize((120, 120)).save(folder / "cat-small.JPG")
    cat.save(folder / "cat.png")
    dog.save(folder / "dog.jpg")
    (folder / "notes.txt").write_text("not a picture")
    monkeypatch.chdir(tmp_path)
    run("codes.md", "Near-duplicate images")
    assert capsys.readouterr().out == "cat.png stands for cat-small.JPG\n"


def test_one_molecule_of_each_family_is_picked(capsys):
    pytest.importorskip("rdkit")
    run("codes.md", "Diverse molecules")
    assert capsys.readouterr().out == "CCCCO c1ccccc1 CS(N)(=O)=O\n"


@pytest.mark.native
@pytest.mark.filterwarnings("ignore:precomputed_knn")
def test_umap_keeps_the_digits_apart():
    pytest.importorskip("umap")
    variables = run("ecosystem.md", "UMAP")
    digits, nearest = variables["digits"], fd.topk(variables["layout"], k=1)[0][:, 0]
    assert np.mean(digits[nearest] == digits) > 0.95
