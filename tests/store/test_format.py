"""Every version opens the stores that earlier ones wrote, and they are as the manual describes them."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from xxhash import xxh3_64_intdigest

import fastdist as fd
from tests.store.samples import REMOVED, ROWS, SAMPLES, folder_of, ids_of, taken


@pytest.mark.parametrize("name", SAMPLES)
def test_a_store_of_format_1_answers_and_grows(name, tmp_path):
    (rows, metric, params), ids, live = SAMPLES[name], ids_of(name), np.delete(np.arange(ROWS), REMOVED)
    with fd.Index.open(shutil.copytree(folder_of(name), tmp_path / "store"), writable=True) as index:
        assert index.numbers.tolist() == live.tolist()
        assert (index.ids and index.ids[live].tolist()) == (ids and taken(ids, live))
        for numbers, held in (live, live), (np.r_[live, ROWS : 2 * ROWS], np.r_[live, :ROWS]):
            indices, distances = fd.topk(rows, taken(rows, held), k=5, metric=metric, **params)
            assert_array_equal(index.topk(rows, k=5), (np.r_[numbers, len(index)][indices], distances))
            index.add(rows, ids)


def checksum(data):
    sums = [xxh3_64_intdigest(data[start : start + 2**22]).to_bytes(8, "big") for start in range(0, len(data), 2**22)]
    return f"{xxh3_64_intdigest(b''.join(sums)):016x}"


def test_a_reader_written_from_the_manual(tmp_path, rng):
    fd.Index(Y := rng.random((9000, 128), np.float32), ids=range(5, 9005)).save(tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert manifest.pop("checksum") == checksum(json.dumps(manifest, sort_keys=True, separators=(",", ":")).encode())
    assert (manifest["format"], manifest["numbered"], manifest["ids"]) == (1, 9000, "integers")
    (entry,) = manifest["segments"]
    data = (tmp_path / entry["file"]).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    metadata = {key: json.loads(text) for key, text in header.pop("__metadata__").items()}
    arrays = {name: data[start:][slice(*array["data_offsets"])] for name, array in header.items()}
    assert sum(map(len, arrays.values())) == len(data) - start
    assert arrays.pop("seal").rstrip(b"\0").decode() == entry["checksum"] == checksum(data[8:start])
    assert metadata["checksums"] == {name: checksum(array) for name, array in arrays.items()}
    assert metadata["about"] == {"rows": {"layout": "vectors", "names": None}, "count": 9000, "first": 0, "last": 8999}
    assert (header["values"]["dtype"], header["values"]["shape"]) == ("F32", [9000, 128])
    assert arrays == {"values": Y.astype("<f4").tobytes(), "ids": np.arange(5, 9005, dtype="<i8").tobytes()}
