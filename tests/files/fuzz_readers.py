"""Fuzz one reader: it must give as many ids as rows, or raise ValueError.

pip install atheris
python tests/files/fuzz_readers.py table|hashes|fps|sets|lines|array [-max_total_time=600]
"""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np

TEXT_SEEDS = {
    "table": [
        "name,x,y\nann,1.5,2\nbob,3,4\n",
        'sep=;\nA title\n\nid;x\n"a\nb";1,5\n7;2\n',
        "# x y\n0 1\n2e3 nan\n",
    ],
    "hashes": ["e0e1ab527f0a7d81\ta\n0035edcb6468b038\tb\n", 'name,hash\n"a",0xff\n', "a b: 00ff00ff\n"],
    "fps": ["#FPS1\n#num_bits=12\nff0f\ta\n0100\tb\tc\n"],
    "sets": ["user\tfilms\nann\ta;b;\nbob\t\n", '1,"a;b"\n1,c\n'],
    "lines": ["one\n\ntwo\n", 'id,name\n1,"a, b"\n'],
}
LAYOUT = [{}, {"header": True}, {"header": False}, {"id_column": 1}, {"id_column": "id"}, {"delimiter": " "}]
ONE_COLUMN = [*LAYOUT, {"column": 0}, {"column": "name", "id_column": 0}]
OPTIONS = {
    "table": [*LAYOUT, {"id_column": False}, {"columns": [1, 0]}, {"decimal": ","}, {"missing": True}],
    "hashes": [*ONE_COLUMN, {"nbits": 25}, {"base": 10}],
    "fps": [{}],
    "sets": [*ONE_COLUMN, {"separator": " "}],
    "lines": ONE_COLUMN,
    "array": [{}, {"key": "a"}],
}


def seeds(name):
    if name != "array":
        return [text.encode() for text in TEXT_SEEDS[name]]
    plain, stored, compressed = io.BytesIO(), io.BytesIO(), io.BytesIO()
    np.save(plain, np.eye(2))
    np.savez(stored, a=np.eye(2), ids=["a", "b"])
    np.savez_compressed(compressed, a=np.eye(2))
    return [file.getvalue() for file in (plain, stored, compressed)]


def main():
    import atheris

    with atheris.instrument_imports(include=["fastdist"]):
        import fastdist

    name = sys.argv.pop(1)
    reader = getattr(fastdist, f"read_{name}")
    folder = Path(tempfile.mkdtemp(prefix="fuzz-"))
    path, corpus = folder / "input", folder / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(seeds(name)):
        (corpus / str(number)).write_bytes(seed)

    def check(content):
        if name == "array":
            path.write_bytes(content)
        for options in OPTIONS[name]:
            source = path if name == "array" else io.StringIO(content.decode(errors="ignore"), newline=None)
            try:
                ids, rows = reader(source, **options)
            except ValueError as error:
                # A message that does not name the file has escaped from somewhere else.
                if not str(error).startswith((str(path), "the text", "say which column")):
                    raise
            else:
                assert len(ids) == (rows.shape[0] if hasattr(rows, "shape") else len(rows)) > 0

    atheris.Setup([*sys.argv, f"-artifact_prefix={folder}/", "-timeout=60", str(corpus)], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
