"""JSON Lines and Parquet, through every reader."""

import io
import json
import sys

import numpy as np
import pytest

import fastdist as fd

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")


@pytest.fixture(params=["r.jsonl", "r.jsonl.gz", "r.jsonl.zst", "r.parquet"])
def save(request, tmp_path):
    def save(**columns):
        path, table = tmp_path / request.param, pa.table(columns)
        if path.suffix == ".parquet":
            pq.write_table(table, path, row_group_size=1)
        else:
            with pa.output_stream(path) as file:
                file.write("".join(json.dumps(record) + "\n" for record in table.to_pylist()).encode())
        return path

    return save


def test_tables_and_embeddings(save):
    ids, X = fd.read_table(save(name=["a", "b"], x=[1, 2], user_id=[7, 9], y=[0.5, 1], ok=[True, False]))
    assert (ids, X.tolist()) == (["7", "9"], [[1, 0.5, 1], [2, 1, 0]])
    path = save(score=[1, 2], v=pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)))
    ids, X = fd.read_table(path)
    assert (ids, X.tolist(), X.dtype) == (range(2), [[1, 2], [3, 4]], np.float64)
    assert fd.read_table(path, columns=["v", "score"])[1].tolist() == [[1, 2, 1], [3, 4, 2]]


def test_index_of_a_frame_gives_the_ids(tmp_path):
    pd = pytest.importorskip("pandas")
    pd.DataFrame({"x": [1, 2, 3]}, pd.Index([7, 3, 9], name="gene")).to_parquet(tmp_path / "t")
    ids, X = fd.read_table(tmp_path / "t")
    assert (ids, X.tolist()) == (["7", "3", "9"], [[1], [2], [3]])


def test_nulls_on_request(save):
    np.testing.assert_array_equal(fd.read_table(save(x=[1, None]), missing=True)[1], [[1], [np.nan]])


@pytest.mark.parametrize(
    "hashes",
    [
        ["fffffffffffffffe", "0000000000000001"],
        [-2, 1],
        pa.array([2**64 - 2, 1], pa.uint64()),
        pa.array([[255] * 7 + [254], [0] * 7 + [1]], pa.list_(pa.uint8())),
        [[True] * 63 + [False], [False] * 63 + [True]],
    ],
)
def test_hashes(save, hashes):
    ids, codes = fd.read_hashes(save(path=["a", "b"], size=[5, 5], phash=hashes))
    assert (ids, codes.packed.tolist()) == (["a", "b"], [[255] * 7 + [254], [0] * 7 + [1]])


def test_sets(save):
    ids, sets = fd.read_sets(save(user=["a", "b", "a"], seen=[["x;y", "z"], None, ["w"]]))
    assert (ids, sets.sizes.tolist(), sets.items) == (["a", "b"], [3, 0], ("x;y", "z", "w"))
    assert fd.read_sets(save(user_id=[1, 2, 1], film=[5, 5, 6]))[1].sizes.tolist() == [2, 1]


def test_texts_stay_text(save):
    dates, texts = ["2024-01-02", "2024-01-03", "2024-01-04"], [" a\nb ", "", None]
    path = save(id=dates, lang=pa.array(["en"] * 3).dictionary_encode(), text=texts)
    assert fd.read_lines(path) == (dates, [" a\nb ", "", ""])
    assert fd.read_lines(path, column="lang", id_column=False) == (range(3), ["en"] * 3)


@pytest.mark.parametrize(
    ("reader", "columns", "message"),
    [
        (fd.read_table, {"v": [[1, 2], [3]]}, " 2: column 'v' has 1 numbers where the first record has 2"),
        (fd.read_table, {"v": [[1, 2], [3, None]]}, " 2: column 'v' has no value.*missing=True"),
        (fd.read_table, {"v": [[1, 2], None]}, " 2: column 'v' is null"),
        (fd.read_table, {"id": ["a", None], "x": [1, 2]}, " 2: has no id"),
        (fd.read_hashes, {"hash": ["ff", "fg"]}, " 2: 'fg' is not a hash"),
        (fd.read_lines, {"question": ["a"], "answer": ["b"]}, "'question', 'answer'; say which"),
    ],
)
def test_refusals(save, reader, columns, message):
    with pytest.raises(ValueError, match=message):
        reader(save(**columns))


def test_broken_files(tmp_path):
    with pytest.raises(ValueError, match=r"line 3: .* is not a JSON record"):
        fd.read_lines(io.StringIO('{"text": "a"}\n\n{"text": oops}\n{"text": "b"}\n'))
    for name in ("cut.parquet", "cut.jsonl.zst", "cut.json"):
        (tmp_path / name).write_bytes(b"PAR1 and no more")
        with pytest.raises(ValueError, match=name):
            fd.read_lines(tmp_path / name)


def test_without_pyarrow(save, monkeypatch):
    path = save(text=["a"])
    for name in ("pyarrow", "pyarrow.parquet"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ImportError, match="data extra: pip install pyarrow"):
        fd.read_lines(path)
