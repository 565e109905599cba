"""Data sets go into an Index a batch at a time, and as one change."""

import json
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastdist as fd
from fastdist._api import index_datasets
from fastdist._store import segments


def texts(folder, rng, name, count):
    folder.mkdir()
    values = [" ".join(rng.choice(list("abcd"), rng.choice([0, 3, 4]))) or None for _ in range(count)]
    records = [{"id": f"{name}{row}", "text": text, "score": row % 7} for row, text in enumerate(values)]
    for shard in range(3):
        lines = map(json.dumps, records[shard * count // 3 : (shard + 1) * count // 3])
        (folder / f"{shard}.jsonl").write_text("\n".join(lines))
    return fd.Dataset(folder, "text", kind="texts", id_column="id", shingle=2)


@pytest.mark.parametrize("priority", [None, "score", "neighbours"])
def test_dedup_of_a_data_set_equals_the_function_s(priority, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(index_datasets, "TIDY_EVERY", 2)
    old, new = texts(tmp_path / "old", rng, "old", 60), texts(tmp_path / "new", rng, "new", 90)
    expected = fd.dedup(new, against=old, min_similarity=0.6, priority=priority)
    with fd.Index.create(tmp_path / "store", old) as index:
        unchanged = fd.dedup(new, against=index, min_similarity=0.6, priority=priority)
        for found in unchanged, index.dedup(new, min_similarity=0.6, priority=priority):
            assert_array_equal([found.representative, found.distance], [expected.representative, expected.distance])
    ids = np.where(np.r_[old._loaded().empty, new._loaded().empty], None, old.ids() + new.ids())
    assert list(fd.Index.open(tmp_path / "store").ids) == ids[np.r_[[True] * 60, expected.keep]].tolist()


def test_ids_follow_the_index(tmp_path):
    np.save(bare := tmp_path / "bare.npy", np.ones((2, 2)))
    (named := tmp_path / "named.csv").write_text("id,x,y\n7,1,2\n-8,3,4\n")
    bare_data, named_data = fd.Dataset(bare, kind="vectors"), fd.Dataset(named, kind="vectors", id_column="id")
    assert list(fd.Index(bare_data).ids) == [f"{bare}:0", f"{bare}:1"]
    assert fd.Index(fd.Dataset(bare, kind="vectors", id_column=False)).ids is None
    index = fd.Index(bare_data, fd.Mahalanobis().fit([[0, 1], [2, 2], [5, 1]]), ids=[4, 5])
    index.add(named_data)
    assert list(index.ids) == [4, 5, 7, -8]
    assert index.ids[index.topk([[3, 4]], k=1)[0].item()] == -8
    with pytest.raises(ValueError, match="ids of this index are integers"):
        index.add(bare_data)
    with pytest.raises(ValueError, match="needs V"):
        fd.Index(named_data, "seuclidean")


def test_a_bad_last_shard_adds_nothing(rng, tmp_path):
    data, store = texts(tmp_path / "data", rng, "", 30), tmp_path / "store"
    (tmp_path / "data" / "3.jsonl").write_text('{"id": "x", "text": "a b"}\n{"id": ')
    with pytest.raises(ValueError, match=r"3\.jsonl"):
        fd.Index.create(store, data)
    tidy = sys.platform != "win32"  # there, a file that is still mapped is left to the next writer
    assert not (store if tidy else store / "manifest.json").exists()
    with fd.Index.create(store, fd.Sets.from_texts(["a b"], 2), ids=["first"]) as index:
        names = set(store.iterdir())
        with pytest.raises(ValueError, match=r"3\.jsonl"):
            index.add(data)
        assert (len(index), len(fd.Index.open(store))) == (1, 1)
        assert set(store.iterdir()) == names or not tidy


def test_a_data_set_is_not_held_in_memory(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(index_datasets, "BATCH_BYTES", 2**17)
    monkeypatch.setattr(segments, "MOST_BYTES", 2**20)
    np.save(tmp_path / "rows.npy", Y := rng.random((8000, 256)))
    data = fd.Dataset(tmp_path / "rows.npy", kind="vectors")
    fd.Index.create(tmp_path / "warm", Y[:1]).close()
    data._sample()
    tracemalloc.start()
    try:
        with fd.Index.create(tmp_path / "store", data) as index:
            assert tracemalloc.get_traced_memory()[1] < Y.nbytes / 4
            assert_array_equal(index.rows(), Y)
    finally:
        tracemalloc.stop()
    assert len(list((tmp_path / "store").iterdir())) < 32
