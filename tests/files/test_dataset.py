"""Data sets: shards of each format read in pieces, and written again."""

import csv
import errno
import io
import json
import os
import pickle
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

import fastdist as fd
from fastdist._files import dataset, text
from fastdist._files.shards import delimited, jsonl

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

FORMATS = ["parquet", "jsonl", "jsonl.gz", "jsonl.zst", "csv", "tsv.gz", "csv.zst"]
WORDS = ["one", "Zürich", "猫", "🙂", '"', ",", "\n", "\r\n", "2024-01-02", "#"]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(text, "BLOCK_LENGTH", 50)
    monkeypatch.setattr(delimited, "HEAD_LENGTH", 100)
    monkeypatch.setattr(jsonl, "HEAD_SIZE", 100)
    monkeypatch.setattr(dataset, "BATCH_SIZE", 2000)


def put(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with pa.output_stream(name) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def content_of(name):
    with pa.input_stream(name) as file:
        return file.read()


def serialised(name, records, fields):
    if ".jsonl" in name:
        return "".join(json.dumps(record, ensure_ascii=len(str(record)) % 2) + "\r\n" for record in records)
    writer = csv.DictWriter(buffer := io.StringIO(), fields, delimiter="," if ".csv" in name else "\t")
    writer.writeheader()
    writer.writerows(records)
    return buffer.getvalue()


def save(name, records, like=None):
    if name.endswith(".parquet"):
        Path(name).parent.mkdir(exist_ok=True)
        table = pa.Table.from_pylist(records, pa.Table.from_pylist(like or records).schema)
        pq.write_table(table, name, row_group_size=70)
    else:
        put(name, serialised(name, records, list((like or records)[0])))


def batches(data, size=2000):
    return [batch for shard in range(len(data.files)) for batch in data._batches(shard, size)]


@pytest.mark.parametrize("suffix", FORMATS)
def test_shards_are_read_in_pieces_and_written_as_they_are(suffix, rng):
    texts = ["a " + " ".join(rng.choice(WORDS, rng.integers(9))) + " z" for _ in range(400)]
    texts[3], texts[333] = None, ""
    records = [{"id": f"d{n}", "text": each, "score": n % 7 + 0.5} for n, each in enumerate(texts)]
    parts = {f"a.{suffix}": slice(0, 350), f"b.{suffix}": slice(0), f"more/c.{suffix}": slice(350, 400)}
    os.mkdir("in")
    for name, part in parts.items():
        save(f"in/{name}", records[part], records)
    data, plain = fd.Dataset("in", "text", kind="strings"), [each or "" for each in texts]

    assert len(pieces := batches(data)) > 4
    assert np.flatnonzero(np.concatenate([piece.empty for piece in pieces])).tolist() == [3, 333]
    assert not fd.paired(data._loaded().rows, plain).any()
    shingled = fd.Dataset("in", "text", kind="texts", id_column="id", shingle=2)
    assert not fd.paired(shingled._loaded().rows, fd.Sets.from_texts(plain, 2), "hamming").any()
    assert shingled.ids([399, 0, 200, 0]) == ["d399", "d0", "d200", "d0"]
    assert data._column("score").tolist() == [record["score"] for record in records]

    keep = rng.random(400) < 0.6
    pickle.loads(pickle.dumps(data)).write("out", keep)
    for name, part in parts.items():
        kept = [record for record, wanted in zip(records[part], keep[part], strict=True) if wanted]
        if suffix == "parquet":
            assert pq.read_table(f"out/{name}").to_pylist() == kept
        else:
            assert content_of(f"out/{name}") == serialised(name, kept, list(records[0])).encode()
    assert len(fd.Dataset("out", "text", kind="texts")) == keep.sum()
    assert len(pickle.dumps(data)) < 1500


@pytest.mark.parametrize(
    ("name", "kind", "reader", "head", "line"),
    [
        ("t.csv", "vectors", fd.read_table, "\ufeffA title here\n\nname;x;y\n", "r{0};{0},5;{1}\n"),
        ("t.txt", "vectors", fd.read_table, "\ufeff", "{0}.5 {1}\r\n\r\n"),
        ("h.txt", "bits", fd.read_hashes, "# hashes\n", "{1:016x}  my file {0}.png\n"),
        ("m.fps", "bits", fd.read_fps, "#FPS1\n#num_bits=32\n", "{1:08x}\tm{0}\n"),
        ("s.tsv", "sets", fd.read_sets, "user\tfilms\n", "u{0}\t{0};{1};x\r"),
        ("l.txt", "strings", fd.read_lines, "\n", " name {1} \n"),
    ],
)
def test_line_formats_are_read_as_by_their_readers(name, kind, reader, head, line, rng):
    lines = [line.format(n, rng.integers(2**31)) for n in range(300)]
    put(name, head + "".join(lines))
    (ids, rows), data = reader(name), fd.Dataset(name, kind=kind)
    assert len(batches(data)) > 2
    assert data.ids() == list(map(str, ids))
    assert not fd.paired(data._loaded().rows, rows).any()
    data.write("out", np.arange(300) % 3 > 0)
    kept = [each if n % 3 else "\r\n" * each.endswith("\n\r\n") for n, each in enumerate(lines)]
    assert content_of(f"out/{name}") == (head + "".join(kept)).encode()


@pytest.mark.parametrize(
    ("encoding", "stored"), [("utf-16", "utf-16-be"), ("utf-16", "utf-16-le"), ("utf-8-sig", "utf-8")]
)
def test_encodings_are_kept(encoding, stored):
    put("t.csv", "\ufeffid,text\n1,é\n2,ü".encode(stored))
    fd.Dataset("t.csv", "text", kind="texts", encoding=encoding).write("out", [False, True])
    assert content_of("out/t.csv") == "\ufeffid,text\n2,ü".encode(stored)


@pytest.mark.parametrize(("kind", "dtype"), [("vectors", ">f4"), ("bits", "u1")])
def test_arrays(kind, dtype, rng):
    X, keep = rng.integers(256, size=(900, 8)).astype(dtype), rng.random(900) < 0.5
    os.mkdir("in")
    for name, part in [("a", X[:600]), ("b", X[:0]), ("c", np.asfortranarray(X[600:]))]:
        np.save(f"in/{name}.npy", part)
    data = fd.Dataset("in/*.npy", kind=kind)
    assert len(batches(data)) > 2
    assert not fd.paired(data._loaded().rows, fd.Bits(X) if kind == "bits" else X).any()
    assert data.ids([599, 600]) == ["599", "0"]
    data.write("out", keep)
    parts = [np.load(f"out/{name}.npy") for name in "abc"]
    assert {part.dtype for part in parts} == {X.dtype}
    np.testing.assert_array_equal(np.concatenate(parts), X[keep])


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_vectors_hashes_and_sets_in_records(suffix):
    records = [{"id": n, "v": [n, n / 2], "phash": n * 99, "tags": ["a", str(n)]} for n in range(200)]
    save(name := f"r.{suffix}", records)
    for kind, reader in [("vectors", fd.read_table), ("bits", fd.read_hashes), ("sets", fd.read_sets)]:
        (ids, rows), data = reader(name), fd.Dataset(name, kind=kind)
        assert data.ids() == ids
        assert not fd.paired(data._loaded().rows, rows).any()


@pytest.mark.parametrize(
    "settings",
    [
        {"compression": "zstd", "use_compliant_nested_type": False},
        {"compression": "none", "use_deprecated_int96_timestamps": True, "store_schema": False},
        {"compression": {"text": "gzip", "tags.list.element": "lz4"}, "use_dictionary": ["lang"]},
    ],
)
def test_parquet_keeps_its_schema_and_storage(settings):
    columns = {
        "text": pa.array(["a", "b", "c"], pa.string_view() if hasattr(pa, "json_") else pa.string()),
        "lang": pa.array(["en", "de", None]).dictionary_encode(),
        "tags": [[1], None, []],
        "meta": [{"a": 1.5}, None, {"a": None}],
        "when": pa.array([1, 2, 3], pa.timestamp("ns")),
    }
    pq.write_table(pa.table(columns, metadata={"origin": "here"}), "t.parquet", **settings)
    fd.Dataset("t.parquet", "text", kind="texts").write("out", [True, False, True])
    before, after = pq.ParquetFile("t.parquet"), pq.ParquetFile("out/t.parquet")
    assert after.read().to_pylist() == before.read().to_pylist()[::2]
    assert after.schema.equals(before.schema)
    assert after.schema_arrow.equals(before.schema_arrow, check_metadata=True)
    codecs = [[each.metadata.row_group(0).column(n).compression for n in range(5)] for each in (before, after)]
    assert codecs[0] == codecs[1]


def test_far_dates_from_spark():
    dates = [datetime(9999, 12, 31), datetime(2020, 1, 1), datetime(1, 1, 1, 0, 0, 0, 5)]
    table = pa.table({"text": list("abc"), "until": dates, "seen": [[date] for date in dates]})
    pq.write_table(table, "t.parquet", flavor="spark", store_schema=False)
    fd.Dataset("t.parquet", kind="texts").write("out", [True, False, True])
    assert pq.read_table("out/t.parquet", coerce_int96_timestamp_unit="us").to_pylist() == table.to_pylist()[::2]


def test_which_files_are_shards():
    others = [".c.jsonl", "_SUCCESS", "_tmp/d.jsonl", "README.md", "notes.txt", "dataset_info.json"]
    for name in ["b.jsonl", "a/x.json.gz", *others]:
        put(f"in/{name}", '{"text": "a"}')
    expected = [os.path.join("in", "a", "x.json.gz"), os.path.join("in", "b.jsonl")]
    for source in (
        "in",
        Path("in"),
        os.path.join("in", "**", "*.json*"),
        [Path("in/a"), "in/_SUCCESS", expected[1]],
        os.path.join("in", "[abR_]*"),
    ):
        data = fd.Dataset(source, kind="texts")
        assert (data.files, [shard.name for shard in data._shards]) == (expected, ["a/x.json.gz", "b.jsonl"])
    put("in/scores.csv", "a")
    for source, message in [("in", "several formats"), (["in/a", "in/a/x.json.gz"], "same file"), ("*.no", "matches")]:
        data = fd.Dataset(source, kind="texts")
        with pytest.raises((ValueError, FileNotFoundError), match=message):
            len(data)


def test_unused_fields_do_not_matter():
    odd = ["1", '"a"', "[1]", '{"b": 2}', '"\\ud800"', str(2**70), '1, "meta": 2']
    put("r.jsonl", "".join(f'{{"meta": {odd[n % 7]}, "text": "t{n}"}}\n' for n in range(300)))
    texts = [f"t{n}" for n in range(300)]
    assert fd.read_lines("r.jsonl")[1] == fd.Dataset("r.jsonl", kind="strings").ids() == texts


GOOD = '{"text": "a", "v": [1, 2], "score": 1}\n' * 300


@pytest.mark.parametrize(
    ("name", "content", "column", "message"),
    [
        ("b.jsonl", GOOD + '\n{"text": "cut', "text", r"b.jsonl, line 302: .* is not a JSON record"),
        ("b.jsonl", GOOD + '{"text": "a"} {"text": "b"}', "text", "line 301: .* is not a JSON record"),
        ("b.jsonl", GOOD + '{"text": 5}\n' + GOOD, "text", "line 301: '5' in 'text' is of another type"),
        ("b.jsonl", GOOD.encode() + b'{"text": "\xff"}', "text", "line 301: .* not valid Unicode"),
        ("b.jsonl", '{"body": "a"}', "text", "b.jsonl has no single column named 'text'; its columns are 'body'"),
        ("b.jsonl", '{"content": "a"}', None, "b.jsonl, line 1: has its values in 'content', where a.jsonl has"),
        ("b.jsonl", '{"v": [1, 2, 3]}', "v", "b.jsonl, line 1: has 3 numbers, where a.jsonl has 2"),
        ("b.jsonl", GOOD + '{"v": null}', "v", "line 301: column 'v' is null"),
        ("b.csv", "id,text\n" + "1,a\n" * 300 + "2,a,b\n", "text", "b.csv, line 302: '2,a,b' has 3 fields"),
        ("b.csv", "id,text\n" + "1,a\n" * 300 + '2,"a\n' + "1,a\n" * 300, "text", "line 302: .* not closed"),
        ("b.parquet", "PAR1", "text", "b.parquet cannot be read as Parquet"),
    ],
    ids=range(11),
)
def test_bad_input_names_the_place(name, content, column, message):
    put("a.jsonl", GOOD)
    put(name, content)
    with pytest.raises(ValueError, match=message):
        batches(fd.Dataset(["a.jsonl", name], column, kind="vectors" if column == "v" else "texts"))


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.jsonl.zst"])
def test_a_cut_shard(name):
    put(name, GOOD)
    Path(name).write_bytes(Path(name).read_bytes()[:-9])
    with pytest.raises(ValueError, match=f"{name} cannot be read"):
        len(fd.Dataset(name, kind="texts"))


def test_a_log_is_no_data_set():
    put("log.tsv", "ann\tAlien\nbob\tUp\nann\tUp\n")
    with pytest.raises(ValueError, match="one id to several records"):
        len(fd.Dataset("log.tsv", kind="sets"))


def test_priorities():
    put("t.csv", "text,day,score,name\na,2024-01-02,1,5\nb,2023-12-31T10:00,,x\n")
    data = fd.Dataset("t.csv", "text", kind="texts")
    assert data._column("day").argsort().tolist() == [1, 0]
    for column, message in [("score", "line 3: column 'score' has no value"), ("name", "line 3: .* has 'x'")]:
        with pytest.raises(ValueError, match=message):
            data._column(column)
    put("v.csv", "x,score\n1.5,2\n")
    with pytest.raises(ValueError, match="also count as one of the values"):
        fd.Dataset("v.csv", kind="vectors")._column("score")


class TestWriting:
    @pytest.fixture
    def data(self):
        for name in "abc":
            put(f"top/in/{name}.jsonl", GOOD)
        return fd.Dataset("top/in", "text", kind="texts")

    KEEP = np.arange(900) % 2 == 0

    @pytest.mark.parametrize("folder", ["top/in", "top/in/../in", "top/in/clean/new", "top", "link", "link/new"])
    def test_never_over_the_input(self, data, folder):
        if "link" in folder:
            if os.name != "posix":
                pytest.skip("links need privileges")
            os.symlink("top/in", "link")
        with pytest.raises(ValueError, match="the input"):
            data.write(folder, self.KEEP)
        assert (os.listdir("top"), len(os.listdir("top/in"))) == (["in"], 3)

    @pytest.mark.parametrize("name", ["b.jsonl", "other.jsonl"])
    def test_other_files_are_not_replaced_or_mixed_in(self, data, name):
        data.write("out", self.KEEP)
        put(f"out/{name}", "mine")
        with pytest.raises(ValueError, match=f"{name} was not written from this input"):
            data.write("out", ~self.KEEP)
        assert (content_of(f"out/{name}"), content_of("out/a.jsonl").count(b"\n")) == (b"mine", 150)

    def test_a_full_disk_and_going_on(self, data, monkeypatch):
        copy, copied, full = jsonl.JsonShard.copy, [], ["b", "c"]

        def failing(shard, file, *arguments):
            copied.append(Path(shard.path).stem)
            for count in copy(shard, file, *arguments):
                yield count
                if copied[-1] in full:
                    raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(jsonl.JsonShard, "copy", failing)
        with pytest.raises(OSError, match=r"No space left on device: 'out.*[bc]\.jsonl'"):
            data.write("out", self.KEEP, workers=1)
        assert sorted(os.listdir("out")) == [".fastdist-journal", "a.jsonl"]
        put("out/.fastdist-shard-killed.part", "half")
        full.clear()
        copied.clear()
        data.write("out", self.KEEP, workers=1)
        assert (copied, len(os.listdir("out"))) == (["b", "c"], 4)
        data.write("out", self.KEEP | (np.arange(900) == 1), workers=1)
        assert (copied, len(fd.Dataset("out", kind="texts"))) == (["b", "c", "a"], 451)

    def test_changed_input(self, data):
        data.write("out", self.KEEP)
        fingerprint = data._fingerprint()
        put("top/in/b.jsonl", GOOD.replace('"a"', '"new"'))
        with pytest.raises(ValueError, match=r"b\.jsonl has changed"):
            data.write("out", self.KEEP)
        (again := fd.Dataset("top/in", "text", kind="texts")).write("out", self.KEEP)
        assert again._fingerprint() != fingerprint
        assert content_of("out/b.jsonl").count(b"new") == 150

    @pytest.mark.parametrize("keep", [np.ones(899, bool), np.arange(900)])
    def test_keep_is_a_mask(self, data, keep):
        with pytest.raises(ValueError, match="mask of 900 booleans"):
            data.write("out", keep)
        assert not os.path.exists("out")
