"""A store that is cut short, altered or newer is refused with the cause."""

import json
import re
import shutil
import sys

import numpy as np
import pytest
from scipy.sparse import csr_array

import fastdist as fd
from fastdist._store import folder
from fastdist._store.tensors import BadStore, Draft, TensorFile

ROWS = {
    "vectors": np.arange(24.0).reshape(12, 2),
    "labels": np.array(list("abcdefghijkl") * 2).reshape(12, 2),
    "bits": fd.Bits.from_ints(range(12), nbits=13),
    "sets": fd.Sets.from_iterables([["a", row, row + 1] for row in range(12)]),
    "texts": fd.Sets.from_texts([f"a b {row} c" for row in range(12)], 2),
    "sparse": csr_array(np.eye(12, 15) + np.eye(12, 15, 2)),
    "strings": ["ab" * row for row in range(12)],
}
ODD = [None, True, -1, 0, 1, 2, 13, 2**40, 2**63, 1.5, "", "../x", "I64", "bits", [], [0], [0, 2**62], {}]


def make(kind, path):
    """With gaps in its numbers, and a removed row."""
    index = fd.Index(ROWS[kind], "hamming" if kind == "labels" else None, ids=[f"id {row}" for row in range(12)])
    index.remove([2, 3, 4])
    index.remove([7])
    index.save(path)


def use(kind, path):
    with fd.Index.open(path) as index:
        found = index.topk(ROWS[kind], k=2)
        index.rows()
        return np.array(found).tolist(), index.ids and index.ids[found[0]].tolist(), len(index)


def places(value, trail=()):
    """The path to every part of some JSON."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield *trail, key
        yield from places(value[key], (*trail, key))


def variants(value, rng, slow):
    for *trail, key in places(value):
        for odd in rng.choice(len(ODD) + 1, len(ODD) + 1 if slow else 1, replace=False):
            inner = changed = json.loads(json.dumps(value))
            for step in trail:
                inner = inner[step]
            if odd == len(ODD):
                del inner[key]
            else:
                inner[key] = ODD[odd]
            yield changed


def manifest_of(path):
    manifest = json.loads((path / "manifest.json").read_text())
    del manifest["checksum"]
    return manifest


def forge_manifest(path, manifest):
    (path / "manifest.json").write_text(json.dumps(manifest | {"checksum": folder._checksum(manifest)}))


def forge(path, entry, arrays, about, header=None):
    """Replaces a file, and mends the checksums."""
    draft, manifest = Draft(arrays, about, 1), json.dumps(manifest_of(path))
    if header is not None:
        draft.header = json.dumps(header).encode().ljust(1024 * 4 - 8)
        draft.checksum = folder.checksum(draft.header)
    name = f"{draft.checksum}.safetensors"
    if not (path / name).exists():
        draft.write(path / name, False)
    forge_manifest(path, json.loads(manifest.replace(entry["file"], name).replace(entry["checksum"], draft.checksum)))


def parts_of(path, entry):
    file = TensorFile(path / entry["file"], 1)
    return {name: file.array(name).copy() for name in file.checksums}, file.about, file.entries


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.skipif(sys.platform == "win32", reason="Windows lets nobody alter a file that is mapped")
def test_any_altered_byte_or_lost_end_is_noticed(kind, tmp_path, rng):
    make(kind, tmp_path)
    expected = use(kind, tmp_path)
    for path in [tmp_path / "manifest.json", *tmp_path.glob("*.safetensors")]:
        data = path.read_bytes()
        for place in [0, 7, len(data) - 65, len(data) - 1, *rng.integers(0, len(data), 12)]:
            flipped = data[:place] + bytes([data[place] ^ 1 << rng.integers(8)]) + data[place + 1 :]
            for damaged in flipped, data[:place], data + b"\0":
                path.write_bytes(damaged)
                with pytest.raises(BadStore, match=rf"{path.name} is damaged: .|has format"):
                    use(kind, tmp_path)
        path.unlink()
        with pytest.raises((BadStore, FileNotFoundError), match=path.name):
            use(kind, tmp_path)
        path.write_bytes(data)
    assert use(kind, tmp_path) == expected


@pytest.mark.parametrize("kind", ROWS)
def test_forged_manifests_and_headers_do_no_harm(kind, tmp_path, rng, slow):
    """With the right checksums they may mean something else, but only a refusal may stop the calls."""
    make(kind, tmp_path)
    manifest, refused = manifest_of(tmp_path), []

    def attempt():
        try:
            use(kind, tmp_path)
        except BadStore as error:
            refused.append(str(error))
        except (ValueError, TypeError) as error:  # a sound store, but not for these queries
            if not re.search("cannot compare|be compared|differ in width|number of columns|shingles", str(error)):
                raise
        forge_manifest(tmp_path, manifest)

    for changed in variants(manifest, rng, slow):
        forge_manifest(tmp_path, changed)
        attempt()
    for entry in manifest["template"], manifest["segments"][0], manifest["segments"][0]["removed"]:
        arrays, about, header = parts_of(tmp_path, entry)
        for changed in variants(about, rng, slow):
            forge(tmp_path, entry, arrays, changed)
            attempt()
        for changed in variants(header, rng, slow):
            forge(tmp_path, entry, arrays, about, changed)
            attempt()
    assert len(refused) > 50


@pytest.mark.parametrize(
    ("kind", "name", "place", "value", "cause"),
    [
        ("sets", "starts", 0, -1, "starts are out of order"),
        ("sets", "starts", 3, 10**9, "starts are out of order"),
        ("sets", "columns", -1, 10**9, "columns are out of range"),
        ("sparse", "columns", 1, 0, "columns are out of order"),
        ("sparse", "columns", 0, -1, "columns are out of range"),
        ("sparse", "starts", -1, 10**9, "starts are out of order"),
        ("strings", "starts", 3, 0, "starts are out of order"),
        ("strings", "points", 0, 256, "code points are out of range"),
        ("bits", "numbers", 3, 0, "numbers are out of order"),
        ("bits", "numbers", -1, 99, "numbers are out of range"),
        ("bits", "id_starts", 3, 10**9, "id_starts are out of order"),
    ],
)
def test_forged_offsets_reach_no_kernel(kind, name, place, value, cause, tmp_path):
    make(kind, tmp_path)
    entry = manifest_of(tmp_path)["segments"][0]
    arrays, about, _ = parts_of(tmp_path, entry)
    arrays[name][place] = value
    forge(tmp_path, entry, arrays, about)
    with pytest.raises(BadStore, match=cause):
        use(kind, tmp_path)


def test_a_newer_store_is_left_alone(tmp_path):
    make("bits", tmp_path)
    (tmp_path / "manifest.json").write_text('{"format": 2}')
    names = set(tmp_path.glob("*.safetensors"))
    for writable in False, True:
        with pytest.raises(BadStore, match="has format 2, and this version reads 1: upgrade"):
            fd.Index.open(tmp_path, writable)
    assert set(tmp_path.glob("*.safetensors")) == names


def test_a_file_from_another_store_is_noticed(tmp_path):
    for name in "ab":
        fd.Index([name]).save(tmp_path / name)
    shutil.copy(*(tmp_path / name / manifest_of(tmp_path / name)["segments"][0]["file"] for name in "ab"))
    with pytest.raises(BadStore, match="not the file that the manifest names"):
        fd.Index.open(tmp_path / "b")


def test_a_merge_does_not_pass_damage_on(tmp_path):
    make("vectors", tmp_path)
    path = tmp_path / manifest_of(tmp_path)["segments"][0]["file"]
    path.write_bytes(path.read_bytes().replace(b"id 11", b"id 12"))
    with fd.Index.open(tmp_path, writable=True) as index, pytest.raises(BadStore, match="ids do not match"):
        index.add(ROWS["vectors"], list("abcdefghijkl"))


def test_a_store_that_lost_its_manifest_is_not_overwritten(tmp_path):
    make("bits", tmp_path)
    (tmp_path / "manifest.json").unlink()
    with pytest.raises(FileExistsError):
        fd.Index([[1]]).save(tmp_path)
    assert len(list(tmp_path.glob("*.safetensors"))) == 3
