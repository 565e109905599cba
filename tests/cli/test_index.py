"""`fastdist index`, and a store as the reference."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastdist as fd
from fastdist._cli import index
from tests.cli.running import ICONS, cells
from tests.processes import ENVIRONMENT

OLD = "ff00ff00ff00ff00 cat.jpg\n00ff00ff00ff00ff dog.jpg\n"
NEW = "ff00ff00ff00ff01 cat2.jpg\n3c3c3c3c3c3c3c3c owl.jpg\n3c3c3c3c3c3c3c3d owl2.jpg\n"


def test_the_daily_job(run):
    run("index add seen old.txt --kind bits", {"old.txt": OLD, "new.txt": NEW})
    assert run.summary == "added 2 rows; seen has 2\n"
    expected = run("dedup new.txt --against old.txt --kind bits --max-distance 2")
    assert run("dedup new.txt --against seen --max-distance 2 --report page.html -o -") == expected
    assert "cat.jpg" in Path("page.html").read_text("utf-8")
    assert run("dedup new.txt --against seen --max-distance 2 --add") == expected
    assert "against 2, by hamming: kept and added 1, dropped 2" in run.summary
    run("index remove seen cat.jpg --from gone.txt", {"gone.txt": "\ufeffdog.jpg\r\n"})
    assert run.summary == "removed 2 rows; seen has 1\n"
    assert cells(run("topk new.txt --against seen --id owl2.jpg"))[1:] == [["owl2.jpg", "owl.jpg", "1", "1"]]
    facts = dict(cells(run("index info seen")))
    assert facts | {"rows": "1", "removed": "2", "nbits": "64", "metric": "hamming", "ids": "text"} == facts


@pytest.mark.parametrize("command", ["dedup --max-distance 6", "pairs --max-distance 4", "topk -k 3"])
def test_a_store_answers_as_its_file_does(command, run, monkeypatch):
    monkeypatch.setattr(index, "MOST_LOADED", 1000)
    lines = ICONS.read_text().splitlines(keepends=True)
    files = {"a.txt": "".join(lines[:600:2]), "b.txt": "".join(lines[600::2]), "all.txt": "".join(lines[::2])}
    run("index add seen a.txt --kind bits", files | {"new.txt": "".join(lines[1::2])})
    run("index add seen b.txt")
    assert run(f"{command} new.txt --against seen") == run(f"{command} new.txt --against all.txt --kind bits")


def test_texts_keep_their_shingle(run):
    def records(**texts):
        return "".join(json.dumps({"id": name, "text": text}) + "\n" for name, text in texts.items())

    files = {"old.jsonl": records(a="one two three", b=None), "new.jsonl": records(c="One two three!", d="", e="x y")}
    run("index add seen old.jsonl --kind texts --columns text --shingle 2", files)
    check = "dedup new.jsonl --columns text --against seen --min-similarity 0.9"
    assert "made with --shingle 2, so it cannot take --shingle 3" in run(f"{check} --shingle 3", status=1)
    assert "does not keep them" in run(f"{check} --report page.html", status=1)
    assert cells(run(check.replace("dedup", "pairs")))[1:] == [["c", "a", "0", "1"]]
    run(f"{check} --add --write clean")
    assert Path("clean/new.jsonl").read_text() == records(d="", e="x y")
    assert list(fd.Index.open("seen").ids) == ["a", None, None, "e"]


@pytest.mark.parametrize("source", ["turned.csv", "turned*.csv"])
def test_columns_go_by_name(source, run):
    run("index add seen points.csv --metric minkowski -p 3", {"turned.csv": "name,y,x\nq,4,3\n"})
    assert cells(run(f"topk {source} --against seen -k 1"))[1] == ["q", "b", "1", "0"]
    run(f"index add seen {source}")
    assert fd.Index.open("seen").rows(3).tolist() == [[3, 4]]


def test_stores_made_in_python(run):
    frame = pd.DataFrame({"x": [0.0, 3, 1], "y": [0.0, 4, 7]})
    fd.Index(frame, fd.Mahalanobis().fit(frame), ids=[5, 6, 7]).save("model")
    assert [row[1] for row in cells(run("topk points.csv --against model -k 1"))[1:]] == ["5", "6", "5"]
    assert "ids of this index are integers" in run("dedup points.csv --against model --max-distance 0 --add", status=1)
    run("index remove model 6")
    np.save("rows.npy", np.eye(2))
    run("index add bare rows.npy --no-ids")
    run("index add named rows.npy")
    run("index remove bare 0")
    assert [cells(run(f"topk rows.npy --against {name}"))[1][1] for name in ("bare", "named")] == ["1", "rows.npy:0"]


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        ("index add seen new.txt --metric jaccard", "made with --metric hamming, so it cannot take --metric jaccard"),
        ("index add seen new.txt --kind strings", "made with --kind bits"),
        ("index add seen wide.txt", "differ in width"),
        ("index add . new.txt --kind bits", "new or empty folder"),
        ("index add old.txt new.txt --kind bits", "new or empty folder"),
        ("index add old.txt seen", "name the store first"),
        ("topk seen", "give it as --against"),
        ("index add other new.txt", "--kind"),
        ("index remove seen cat.jpg cow.jpg", "no id 'cow.jpg'; nothing was removed"),
        ("index remove seen", "name the ids"),
        ("index info other", "no store is there"),
        ("dedup new.txt --against old.txt --kind bits --max-distance 2 --add", "--add needs a store"),
        ("dedup new.txt --against seen --max-distance 2 --add -o seen/manifest.json.tsv", "inside the store"),
        ("dedup new.txt --against seen --against old.txt --max-distance 2", "only --against"),
        ("matrix new.txt --against seen", "only dedup, topk and pairs"),
    ],
)
def test_a_refusal_changes_nothing(command, fault, run):
    run("index add seen old.txt --kind bits", {"old.txt": OLD, "new.txt": NEW, "wide.txt": "f0" * 16 + " a.jpg\n"})
    assert fault in run(command, status=1)
    assert list(fd.Index.open("seen").ids) == ["cat.jpg", "dog.jpg"]
    assert not Path("other").exists()


def test_info_finds_damage(run):
    run("index add seen old.txt --kind bits", {"old.txt": OLD})
    for path in Path("seen").glob("*.safetensors"):
        path.write_bytes(path.read_bytes().replace(b"dog", b"fog"))
    assert "is damaged: its ids do not match their checksum" in run("index info seen", status=1)


@pytest.mark.native
@pytest.mark.skipif(os.name != "posix", reason="Windows has another error for a closed pipe")
def test_verdicts_that_nobody_got_add_nothing(run):
    run("index add seen old.txt --kind bits", {"old.txt": OLD, "new.txt": NEW})
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "fastdist", "dedup", "new.txt", "--against=seen", "--max-distance=2", "--add"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=ENVIRONMENT, text=True)
    os.close(writer)
    assert (done.returncode, len(fd.Index.open("seen"))) == (1, 2)
    assert "nothing was added" in done.stderr
