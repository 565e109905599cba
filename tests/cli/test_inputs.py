"""Each kind of file, through the commands."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from tests.cli.running import cells


def test_nearest_users_and_films(run):
    header, first, *others = cells(run("topk FILMS --kind sets --id ann -k 15"))
    assert header == ["id", "neighbour", "rank", "distance", "similarity", "shared"]
    assert (first[1], float(first[4]), first[5], len(others)) == ("bob", pytest.approx(4 / 7), "4", 6)
    first = cells(run("topk FILMS --kind sets --id ann -k 1 --metric cosine"))[1]
    assert float(first[4]) == pytest.approx(4 / 30**0.5)
    assert cells(run("topk FILMS --kind sets --transpose --id Solaris -k 1"))[1][1::4] == ["Metropolis", "4"]


def test_other_sources_of_sets(run):
    files = {"new.txt": "zoe\tVertigo;Jaws;Psycho\n", "texts.txt": "a b c d\nx y z\nA b, c e\n"}
    found = cells(run("pairs new.txt --against FILMS --kind sets --min-similarity 0.6", files))
    assert [(row[1], row[4]) for row in found[1:]] == [("hal", "2")]
    copies = [["0", "2", "0.5", "0.5", "2"]]
    assert cells(run("pairs texts.txt --kind sets --shingle 2 --no-ids --min-similarity 0.5"))[1:] == copies
    np.save("texts.npy", files["texts.txt"].splitlines())
    assert cells(run("pairs texts.npy --kind sets --shingle 2 --min-similarity 0.5"))[1:] == copies
    sparse = pytest.importorskip("scipy.sparse")
    sparse.save_npz("rows.npz", sparse.csr_array([[3, 1, 1, 0], [0, 0, 0, 0], [3, 1, 0, 1]]))
    assert cells(run("pairs rows.npz --kind sets --min-similarity 0.5"))[1:] == copies
    assert cells(run("pairs rows.npz --metric cityblock --max-distance 2"))[1][:2] == ["0", "2"]


def test_json_lines_are_shingled_by_their_text(run):
    pytest.importorskip("pyarrow")
    texts = ["one two three", "", "One two three!", "four five six", None]
    content = "".join(json.dumps({"id": f"d{n}", "url": "x y z", "text": text}) + "\n" for n, text in enumerate(texts))
    for name in ("c.jsonl", "c.txt"):
        found = cells(run(f"pairs {name} --kind sets --shingle 2 --min-similarity 0.9", {name: content}))
        assert [row[:2] for row in found[1:] if row[0] != "d1"] == [["d0", "d2"]]


def test_embeddings_from_parquet(run):
    pd = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    pd.DataFrame({"id": [7, 8], "score": [1, 99], "v": [[0.0, 0], [3, 4]]}).to_parquet("e.parquet")
    assert cells(run("pairs e.parquet --kind vectors --max-distance 9"))[1:] == [["7", "8", "5"]]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("gene,s1,s2\ng,0,3\nh,0,4\n", "--transpose", ["s1", "s2", "5"]),
        ("0,3\n0,4\n", "--transpose", ["0", "1", "5"]),
        ("name,x,y\na,1,\nb,1,5\n", "--metric nan_euclidean", ["a", "b", "0"]),
        ("-1,a\n-2,b\n", "--kind bits --base 10", ["a", "b", "1"]),
        ("0000000,a\n0000007,b\n", "--kind bits --nbits 25", ["a", "b", "3"]),
    ],
)
def test_ways_in(run, content, options, expected):
    assert cells(run(f"pairs t.csv --max-distance 9 {options}", {"t.csv": content}))[1:] == [expected]


def test_transposed_reference_is_lined_up_by_ids(run):
    files = {"a.csv": "gene,s\ng,1\nh,5\n", "b.csv": "gene,t\nh,5\ng,1\n"}
    assert cells(run("topk a.csv --against b.csv --transpose", files))[1:] == [["s", "t", "1", "0"]]


def test_encoding(run):
    Path("l.txt").write_bytes("Zürich\nZurich\n".encode("latin-1"))
    command = "pairs l.txt --kind strings --max-distance 1"
    assert "--encoding cp1252" in run(command, status=1)
    assert cells(run(f"{command} --encoding latin-1"))[1:] == [["Zürich", "Zurich", "1"]]


@pytest.mark.parametrize("command", ["topk", "pairs --max-distance 1", "dedup --max-distance 1", "matrix", "histogram"])
@pytest.mark.parametrize(("row", "metric"), [("nan,1", "euclidean"), ("0,0", "cosine")])
def test_rows_without_a_distance_are_counted(run, command, row, metric):
    run(f"{command} t.csv --metric {metric}", {"t.csv": f"x,y\n1.5,2\n{row}\n2,2\n"})
    assert "1 row with no distance" in run.summary


def test_largest_group(run):
    files = {"a.csv": "0\n0\n0\n9\n", "b.csv": "0\n"}
    run("dedup a.csv --max-distance 0", files)
    assert run.summary.endswith("largest group 3\n")
    run("dedup a.csv --max-distance 0 --against b.csv")
    assert run.summary.endswith("largest group 4\n")


def test_no_piece_of_an_id_is_a_formula(run):
    ids = ["a;=1+1;", "\uff1d1+1", "\uff20a", " =1", "a\t+b", "a\n=1", 'a;"=1', "a; -b"]
    np.savez("x.npz", x=np.arange(8.0)[:, None], ids=ids)
    run("matrix x.npz -o out.csv")
    written = Path("out.csv").read_text("utf-8")
    assert not re.search('[,;\t\n][ "]*[-+=@\uff1d\uff20]', written)
    assert [name.replace("'", "") for name in cells(written, ",")[0][1:]] == ids


def test_values_in_messages_are_not_rewritten(run):
    assert "'max_distance=1'" in run("topk t.csv", {"t.csv": "a,1\nb,2\nc,max_distance=1\n"}, status=1)
