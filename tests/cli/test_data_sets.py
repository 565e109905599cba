"""Folders of shards, through the commands."""

import json
import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from fastdist._base import progress
from tests.cli.running import ROOT, cells

pytest.importorskip("pyarrow")

DEDUP = "dedup corpus --kind texts --min-similarity 0.8"


@pytest.fixture
def pages(run):
    shutil.copytree(ROOT / "examples/corpus", "corpus")
    shards = sorted(Path("corpus").iterdir())
    lines = [(str(path), line) for path in shards for line in path.read_bytes().splitlines(keepends=True)]
    return [json.loads(line) | {"file": path, "line": line} for path, line in lines]


def similarity(a, b):
    words = [re.findall(r"\w+", page["text"].lower()) for page in (a, b)]
    x, y = ({tuple(each[start : start + 5]) for start in range(len(each) - 4)} for each in words)
    return len(x & y) / max(len(x | y), 1)


def leaders(pages):
    kept, found = [], {}
    for page in pages:
        found[page["id"]] = next((other for other in kept if similarity(page, other) >= 0.8), page)
        kept += [page] * (found[page["id"]] is page)
    return found


@pytest.mark.parametrize("priority", ["", "--priority score", "--priority score --memory 1GB --scratch ."])
def test_shards_in_and_cleaned_shards_out(run, pages, priority):
    assert run(f"{DEDUP} --write clean -o verdicts.tsv {priority}") == ""
    assert run.summary == "20 texts in 3 files, by jaccard (1 null or empty): kept 12, dropped 8; largest group 4\n"
    expected = leaders(sorted(pages, key=lambda page: -page["score"]) if priority else pages)
    header, *rows = cells(Path("verdicts.tsv").read_text())
    assert header == ["id", "keep", "representative", "distance", "file", "representative_file"]
    for page, row in zip(pages, rows, strict=True):
        leader = expected[page["id"]]
        assert row[:3] + row[4:] == [page["id"], str(int(leader is page)), leader["id"], page["file"], leader["file"]]
    for name in os.listdir("corpus"):
        kept = [page["line"] for page in pages if expected[page["id"]] is page and page["file"].endswith(name)]
        assert Path("clean", name).read_bytes() == b"".join(kept)


def test_other_commands(run, pages):
    near = [(a, b) for n, a in enumerate(pages) for b in pages[n + 1 :] if similarity(a, b) >= 0.5]
    header, *rows = cells(run("pairs corpus/*.jsonl --kind texts --min-similarity 0.5"))
    assert header == ["id", "neighbour", "distance", "similarity", "file", "neighbour_file"]
    assert [row[:2] + row[4:] for row in rows] == [[a["id"], b["id"], a["file"], b["file"]] for a, b in near]
    for option in ("", "--id page-01"):
        assert cells(run(f"topk corpus --kind texts -k 1 {option}"))[1][:2] == ["page-01", "page-08"]
    matrix = np.array([row[1:] for row in cells(run("matrix corpus --kind texts"))[1:]], float)
    assert matrix[0] == pytest.approx([1 - similarity(pages[0], page) for page in pages])
    assert cells(run("histogram corpus --kind texts -o -"))[1][2:] == ["4", "3"]


def test_rows_without_ids_are_numbered_in_their_files(run):
    files = {"a.txt": "x y\nz\n", "b.txt": "w\nz\n"}
    command = "dedup a.txt b.txt --kind texts --min-similarity 1"
    assert cells(run(command, files))[-1] == ["1", "0", "1", "0", "b.txt", "a.txt"]
    assert run(f"{command} --only dropped") == "b.txt:1\n"
    assert run("dedup a.txt b.txt --kind strings --max-distance 0 --only dropped") == "z\n"


def test_decontamination(run, pages):
    files = {"test.jsonl": json.dumps({"id": "q", "question": pages[0]["text"][:80].rpartition(" ")[0]})}
    options = "--against test.jsonl --against-columns question --against-only --metric overlap --columns text"
    dropped = [row for row in cells(run(f"{DEDUP} {options}", files)) if row[1] == "0"]
    assert [(row[0], row[2], row[5]) for row in dropped] == [(f"page-{n:02}", "q", "test.jsonl") for n in (1, 8, 15)]


def test_columns_of_vectors_go_by_name(run):
    files = {"more.csv": "y,x,name\n4,3,d\n", "other.csv": "y,x,name\n5,3,r\n"}
    found = cells(run("pairs points.csv more.csv --against other.csv --max-distance 1", files))
    assert [row[:3] for row in found[1:]] == [["b", "r", "1"], ["d", "r", "1"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--write corpus/clean", "part of the input"),
        ("--write .", "holds the input"),
        ("--against bad.jsonl --write clean --report r.html -o v.tsv", "bad.jsonl, line 2: "),
        ("-o corpus/../bad.jsonl.tsv --against bad.jsonl.tsv", "is an input"),
        ("--report corpus/part-1.jsonl", "is an input"),
        ("--columns body --write clean", "no single column named 'body'"),
        ("--priority site --write clean", "part-0.jsonl, line 1: column 'site' has 'gazette.example'"),
        ("--against-only", "needs --against"),
        ("--memory lots", "--memory"),
    ],
)
def test_errors_leave_nothing(run, pages, options, message):
    files = {"bad.jsonl": '{"text": "a"}\n{"text', "bad.jsonl.tsv": "a"}
    assert message in run(f"{DEDUP} {options}", files, status=1)
    assert sorted(os.listdir()) == [*files, "corpus", "points.csv"]


def test_texts_through_a_pipe(tmp_path):
    command = [sys.executable, "-m", "fastdist", "dedup", "-", "--kind", "texts", "--min-similarity", "1"]
    records = b'{"text": "a"}\n{"text": null}\n{"text": ""}\n{"text": "a"}\n'
    done = subprocess.run(
        [*command, "--only", "kept", "--scratch", tmp_path], input=records, capture_output=True, cwd=ROOT
    )
    assert (done.stdout, os.listdir(tmp_path)) == (b"0\n1\n2\n", [])
    assert b"2 null or empty" in done.stderr


def test_the_first_pairs_come_before_the_rest_are_found(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((100_000, 1)))  # five billion pairs
    command = [sys.executable, "-m", "fastdist", "pairs", tmp_path / "x.npy", "--max-distance", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as process:
        assert [process.stdout.readline() for _ in range(2)][1] == b"0\t1\t0\n"
    assert process.returncode == 0


def test_a_log_gets_a_line_now_and_then(monkeypatch, capsys):
    clock = iter([0, 5, 31, 40, 75])
    with monkeypatch.context() as patch:
        patch.setattr(progress.time, "monotonic", lambda: next(clock))
        with progress.Bar(progress.LOG, "dedup") as report:
            for done in (0.1, 0.2, 0.3, 0.4):
                report(done)
    assert capsys.readouterr().err == "dedup: 20% after 0:31\ndedup: 40% after 1:15\n"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.marked = [], "", []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_endtag(self, tag):
        self.tags.append("/")

    def handle_data(self, data):
        self.text += data
        self.marked += [data.strip()] * (self.tags[-1:] == ["mark"])


def test_report(run, pages):
    assert run(f"{DEDUP} --report r.html") == ""
    page = Page("r.html")
    assert "20rows12kept8dropped5groups4in the largest group" in page.text
    assert {"twenty", "fifteen", "forty", "40", "Reposted from the Gazette:"} <= set(page.marked)


def test_text_stays_text_in_the_report(run):
    text = "</div><script>alert(1)</script> <img src=x> &amp; " * 30
    records = [{"id": f"<svg>{end}", "text": text + end} for end in ("<a>", "<u>")]
    run(
        "dedup a&lt.jsonl --kind texts --min-similarity 0.5 --report r.html",
        {"a&lt.jsonl": "\n".join(map(json.dumps, records))},
    )
    page = Page("r.html")
    assert not {"script", "img", "svg", "a", "u"} & set(page.tags)
    assert all(piece in page.text for piece in ("<svg><a>", "a&lt.jsonl", text[:50]))
    assert page.marked == ["<a>", "<u>"]


@pytest.mark.parametrize("source", ["t.csv", "t.csv --write clean"])
@pytest.mark.parametrize(
    ("content", "options", "marked"),
    [
        ("id,x,y\na,1,2\nb,1,2.5\n", "--max-distance 1", ["2", "2.5"]),
        ("ff,a\nfc,b\n", "--kind bits --max-distance 2", ["11", "00"]),
        ("a,x;y;z\nb,y;x\n", "--kind sets --min-similarity 0.5", ["z;"]),
        ("name\nSmith\nSmyth\n", "--kind strings --columns name --max-distance 1", ["i", "y"]),
        ("id,x\na,1\nb,5\n", "--max-distance 1", []),
    ],
)
def test_report_of_each_kind(run, source, content, options, marked):
    run(f"dedup {source} {options} --report r.html", {"t.csv": content})
    assert Page("r.html").marked == marked
