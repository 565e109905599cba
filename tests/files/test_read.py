import gzip
import io
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastdist as fd
from fastdist._files import text


def file(content):
    return io.StringIO(content, newline=None)


TEXT_READERS = [fd.read_table, fd.read_hashes, fd.read_fps, fd.read_lines]

TABLE = "name,x,y\nann,1.5,20\nbob,3,-4\ncy,5,6\n"
NAMES, VALUES = ["ann", "bob", "cy"], [[1.5, 20], [3, -4], [5, 6]]


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.rstrip(),
        TABLE.partition("\n")[2],
        TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace("\n", "\n\n"),
        TABLE.replace("\n", ",\n"),
        TABLE.replace("20", "20,"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", ";"),
        TABLE.replace(",", "|"),
        TABLE.replace(",", ", "),
        TABLE.replace(",", "   "),
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace("1.5", '"1,5"'),
        TABLE.replace("name", ""),
        TABLE.replace("name,x,y", ",0,1"),
        TABLE.replace("20", "2e1"),
        TABLE + ",,\n , ,\n",
        TABLE + '""\n"","",""\n;;\n',
        "\ufeff" + TABLE,
        "sep=;\n" + TABLE.replace(",", ";"),
        "Survey\n" + TABLE,
        "Survey of 2024,,\n,,\n" + TABLE,
        "Rows,3\n" + TABLE,
        "# made by hand\n" + TABLE.partition("\n")[2],
        "Survey of 2024\n\n" + TABLE.partition("\n")[2],
        '"name","x","y"\n"ann","1.5","20"\n"bob",3,-4\n "cy" ,5,6\n',
        "x,y,name\n1.5,20,ann\n3,-4,bob\n5,6,cy\n",
        'note,name,x,y\n"two\nlines",ann,1.5,20\n,bob,3,-4\n"a, b",cy,5,6\n',
        "name,x,y,note\nann,1.5,20,\nbob,3,-4,\ncy,5,6,\n",
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".csv.GZ"])
def test_table_as_people_save_it(tmp_path, content, suffix):
    path = tmp_path / f"table{suffix}"
    path.write_bytes(content.encode() if suffix == ".csv" else gzip.compress(content.encode()))
    ids, X = fd.read_table(path)
    assert (ids, X.tolist()) == (NAMES, VALUES)


@pytest.mark.parametrize(
    ("content", "options", "ids", "values"),
    [
        ("1,2,3\n4,5,6\n", {}, [0, 1], [[1, 2, 3], [4, 5, 6]]),
        ("0,0\n3,4\n", {}, [0, 1], [[0, 0], [3, 4]]),
        ("0\n5\n", {}, [0, 1], [[0], [5]]),
        ("x\n1.5\n", {}, [0], [[1.5]]),
        ("# x y\n1.5 2\n2.5 3\n", {}, [0, 1], [[1.5, 2], [2.5, 3]]),
        ("id,x\n007,1\n1e3,2\n", {}, ["007", "1e3"], [[1], [2]]),
        ("x,userId\n0.5,7\n1.5,9\n", {}, ["7", "9"], [[0.5], [1.5]]),
        (",x\n0,5\n1,7\n", {}, ["0", "1"], [[5], [7]]),
        ("#1,1.5,2\n#2,3,4\n", {}, ["#1", "#2"], [[1.5, 2], [3, 4]]),
        ('"a,""b""",1.5\nc,2\n', {}, ['a,"b"', "c"], [[1.5], [2]]),
        ('"a" b\t1.5\n"c\t2\nd"\t3\n', {}, ['"a" b', '"c', 'd"'], [[1.5], [2], [3]]),
        ("x,species\n0.5,iris\n1.5,iris\n", {}, [0, 1], [[0.5], [1.5]]),
        ("x,ok\n0.5,True\n1.5,FALSE\n", {}, [0, 1], [[0.5, 1], [1.5, 0]]),
        ("NO,key\n0.5,3\n1.5,4\n", {}, [0, 1], [[0.5, 3], [1.5, 4]]),
        ("7,0.5\n9,1.5\n", {"id_column": 0}, ["7", "9"], [[0.5], [1.5]]),
        ("7,0.5\n9,1.5\n", {"id_column": False}, [0, 1], [[7, 0.5], [9, 1.5]]),
        ("0,1\n0.5,2\n", {"header": True}, [0], [[0.5, 2]]),
        ("0,1\n0.5,2\n", {"header": False}, [0, 1], [[0, 1], [0.5, 2]]),
        (
            'the 1 2\n"big 3 4\nof 5 6\ndeal" 7 8\n',
            {},
            ["the", '"big', "of", 'deal"'],
            [[1, 2], [3, 4], [5, 6], [7, 8]],
        ),
        ('3 2\nthe 1 2 \n" 3 4 \n, 5 6 \n', {}, ["the", '"', ","], [[1, 2], [3, 4], [5, 6]]),
        ("label,x\nA,0\nB,5\nA,0\n", {"id_column": False}, [0, 1, 2], [[0], [5], [0]]),
        (TABLE, {"columns": ["Y", 1]}, NAMES, [row[::-1] for row in VALUES]),
        ("a;1,234\n", {"decimal": ","}, ["a"], [[1.234]]),
        ("1,5\n2,5\n", {"decimal": ","}, [0, 1], [[1.5], [2.5]]),
    ],
)
def test_table_layouts(content, options, ids, values):
    found, X = fd.read_table(file(content), **options)
    assert (list(found), X.tolist()) == (ids, values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,5,9\n2,3,1\n3,4,7\n", "column 1 that could be ids"),
        ("1017,5,9\n1002,3,1\n", "could be ids"),
        ("customer,x\n17,0.5\n4,0.25\n", "column 'customer' that could be ids"),
        ("user,x\n7,5\n4,9\n", "column 'user' that could be ids"),
        ("0,1,2\n5,3,1\n5,1,1\n", "line 1: .* could be a header"),
        ("place,2019,2020\nrome,5,3\n", "line 1: .* could be a header"),
        ("id,1,2\nann,5,3\n", "line 1: .* could be a header"),
        ("400,410,420\n0.1,0.2,0.3\n", "line 1: .* could be a header"),
        ("ann,n/a,2\nbob,1,2\n", "line 1: column 2 has no value"),
        ("ann,NA,NA\nbob,1,2\n", "line 1: column 2 has no value"),
        ("ann,1\nbob,1,2\ncy,3,4\n", "line 1: .* 2 fields where other lines have 3"),
        ("ann\nbob,1,2\ncy,3,4\n", "line 1: .* 1 field where"),
        (TABLE + "\ndi,1,2,3\n", "line 6: .* 4 fields"),
        (TABLE + "di,,2\n", "line 5: column 'x' has no value"),
        (TABLE + "di,1_0,2\n", "line 5: .* not a number"),
        (TABLE + ",1,2\n", "line 5: has no id"),
        (TABLE + TABLE, "line 5: .* not a number"),
        (TABLE + "Total,9.5,22\n", "line 5: .* totals"),
        (TABLE + '"di,1,2\n', "line 5: .* not closed"),
        ("a;1,234\nb;5\n", "line 1: .* decimal comma"),
        ("a;1,5\nb;1.050\n", "line 2: .* decimal comma"),
        ("price,x\n$5,1\n$6,2\n", "line 2: column 'price' has '\\$5'"),
        ("a,,1\n" * 200 + "b,5,1\n", "line 1: column 2 has no value"),
        ("a,none yet,1\nb,5,1\nc,unknown,1\n", "line 1: column 2 .* not a number"),
        ("label,x,y\nA,0,0\nB,5,5\nA,0,0\nB,9,9\n", "line 4: column 'label' repeats 'A'.*id_column=False"),
        ("name,x\n", "no column of numbers"),
    ],
)
def test_table_in_doubt_is_refused(content, message):
    with pytest.raises(ValueError, match=message):
        fd.read_table(file(content))


LONG = '\ufeffA title\n\n"name",x,note,\n' + "ann,0.5,seen,\n" * 6000


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".CSV.GZ"])
@pytest.mark.parametrize(
    ("ending", "last"),
    [
        ("bob,2,,\n", "bob"),
        ("bob,2,\n,,,\n", "bob"),
        ('"b,""ob""",2,,\n', 'b,"ob"'),
        ('"b\nob",2,,', "b\nob"),
    ],
)
def test_long_table(tmp_path, suffix, ending, last):
    content = (LONG + ending).encode()
    (tmp_path / f"t{suffix}").write_bytes(content if suffix == ".csv" else gzip.compress(content))
    ids, X = fd.read_table(tmp_path / f"t{suffix}")
    assert (ids, X.tolist()) == (["ann"] * 6000 + [last], [[0.5]] * 6000 + [[2]])


@pytest.mark.parametrize("ending", ["bob,2,,7\n", "bob,x,,\n", ",2,,\n", "Total,2,,\n", 'bob,2,"a,\ncy,3,"b,\n'])
def test_long_table_is_checked_to_its_end(tmp_path, ending):
    (tmp_path / "t.csv").write_bytes((LONG + ending).encode())
    with pytest.raises(ValueError, match="line 6004"):
        fd.read_table(tmp_path / "t.csv")


@given(st.lists(st.lists(st.floats(), min_size=3, max_size=3), min_size=1), st.sampled_from(",;\t "))
def test_table_keeps_every_digit(rows, delimiter):
    saved = io.StringIO()
    np.savetxt(saved, rows, delimiter=delimiter)
    np.testing.assert_array_equal(fd.read_table(file(saved.getvalue()))[1], rows)


HASHES = "e0e1ab527f0a7d81\ta 1.png\n0035edcb6468b038\tb,2.png\n"
CODES = [list(bytes.fromhex("e0e1ab527f0a7d81")), list(bytes.fromhex("0035edcb6468b038"))]


@pytest.mark.parametrize(
    "content",
    [
        HASHES,
        HASHES.replace("e0e1ab", "E0E1AB"),
        HASHES.replace("\t", "  "),
        HASHES.replace("\t", " \t "),
        HASHES.replace("\n", "\t\n\n"),
        "phash\tfile\n" + HASHES,
        "Icons of 2024\n\n" + HASHES,
        "# pHash\n" + HASHES,
        "0xe0e1ab527f0a7d81;a 1.png\n0x0035edcb6468b038;b,2.png\n",
        "a 1.png: e0e1ab527f0a7d81\nb,2.png: 0035edcb6468b038\n",
        'path,size,phash\na 1.png,10,e0e1ab527f0a7d81\n"b,2.png",20,0035edcb6468b038\n',
    ],
)
def test_hashes_as_people_save_them(content):
    ids, codes = fd.read_hashes(file(content))
    assert (ids, codes.packed.tolist(), codes.nbits) == (["a 1.png", "b,2.png"], CODES, 64)


@pytest.mark.parametrize(
    ("content", "options", "ids"),
    [
        ("{}\n{}\n", {}, [0, 1]),
        ("{},100,cat.jpg\n{},100,copy.jpg\n", {}, ["cat.jpg", "copy.jpg"]),
        ("{},100,cat.jpg\n{},93,copy.jpg\n", {}, ["cat.jpg", "copy.jpg"]),
        ("cat,{},a.jpg\ncat,{},b.jpg\n", {}, ["a.jpg", "b.jpg"]),
        ("hash\n{}\n{}\n", {}, [0, 1]),
        ("{}\ta\n{}\tb\n", {}, ["a", "b"]),
        ("10000001\t{}\n10000002\t{}\n", {}, ["10000001", "10000002"]),
        ("deadbeef,{}\ncafebabe,{}\n", {"column": 1}, ["deadbeef", "cafebabe"]),
        ("md5,phash\ndeadbeef,{}\ncafebabe,{}\n", {}, ["deadbeef", "cafebabe"]),
    ],
)
def test_hash_layouts(content, options, ids):
    found, codes = fd.read_hashes(file(content.format("e0e1ab527f0a7d81", "0035edcb6468b038")), **options)
    assert (list(found), codes.packed.tolist()) == (ids, CODES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HASHES + "\ne0e1ab527f0a7d8z\tc\n", "line 4: .* not a hash"),
        ("e0e1ab527f0a7d8z\tc\n" + HASHES, "line 1: .* not a hash"),
        ("None\tc.png\n" + HASHES, "line 1: .* could be a header"),
        ("e0e1ab527f0a7d\tc\n" + HASHES, "line 1: .* 14 hex digits where other lines have 16"),
        (HASHES + "e0e1ab527f0a7d81\n", "line 3: .* 1 field"),
        (HASHES * 1500 + "e0e1ab527f0a7d81\n" + "a\te0e1ab527f0a7d81\tb\n", "line 3001: .* 1 field"),
        (HASHES + "e0e1ab527f0a7d81\t\n", "line 3: has no id"),
        ("deadbeef,e0e1ab527f0a7d81\n", "column 1 and in column 2"),
        ("16204420102123453825\ta\n12913489000123453825\tb\n", "in decimal"),
        ("e0e1ab527f0a7d81,100\n0035edcb6468b038,100\n", "line 2: column 2 repeats"),
        ("-5204420102123453825\ta\n2913489000123453825\tb\n", "base=10"),
        ("ann\tx\nbob\ty\n", "line 1"),
    ],
)
def test_hashes_in_doubt_are_refused(content, message):
    with pytest.raises(ValueError, match=message):
        fd.read_hashes(file(content))


@pytest.mark.parametrize("reader", [fd.read_fps, fd.read_hashes])
def test_fps(reader):
    ids, codes = reader(file("#FPS1\r\n#num_bits=12\r\n#new=1\r\n0100\ta b\tmore\r\n\r\n000A\t7\r\n"))
    assert (ids, codes.nbits, codes.bitorder) == (["a b", "7"], 12, "little")
    assert codes.packed.tolist() == [[1, 0], [0, 10]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("#num_bits=12\n0100\ta\n0010\tb\n", "line 3: has bits set beyond the 12"),
        ("#num_bits=24\n0100\ta\n", "not the 24 bits"),
        ("#num_bits=many\n0100\ta\n", "line 1"),
        ("010\ta\n", "not whole bytes"),
        ("0100\ta\n0100\n", "line 2"),
        ("0100\ta\n01\tb\n0100\tc\n", "line 2"),
    ],
)
def test_bad_fps(content, message):
    with pytest.raises(ValueError, match=message):
        fd.read_fps(file(content))


def test_hashes_of_a_given_width():
    assert fd.pdist(fd.read_hashes(file("0000000\ta\n0000007\tb\n"), nbits=25)[1]).tolist() == [3]
    assert fd.read_hashes(file("10ff\ta.png\n0ff\tb.png\n"), nbits=16)[1].packed.tolist() == [[16, 255], [0, 255]]
    with pytest.raises(ValueError, match=r"line 2: .* nbits=25"):
        fd.read_hashes(file("0000000\ta\n2000000\tb\n"), nbits=25)
    assert fd.read_fps(file("ff01\ta\n"), nbits=9)[1].nbits == 9


@pytest.mark.parametrize("line", ["{1}\t{0}\n", "{1} {0}\n", "{0},{1}\n"])
@pytest.mark.parametrize("signed", [True, False])
def test_hashes_in_decimal(line, signed):
    numbers = [int.from_bytes(bytes(code), signed=signed) for code in CODES]
    ids, codes = fd.read_hashes(file("".join(map(line.format, "78", numbers))), base=10)
    assert (ids, codes.packed.tolist()) == (["7", "8"], CODES)


def test_missing_cells_on_request():
    ids, X = fd.read_table(file("x,y\n1.5,\n,\nn/a,2\n"), missing=True)
    assert ids == range(3)
    np.testing.assert_array_equal(X, [[1.5, np.nan], [np.nan, np.nan], [np.nan, 2]])


@pytest.mark.parametrize("reader", [*TEXT_READERS, fd.read_sets])
@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_encoding(tmp_path, reader, encoding):
    content = "Zürich\t11\r\n" if reader in (fd.read_table, fd.read_sets) else "ff\tZürich\r\n"
    (tmp_path / "t").write_bytes(content.encode(encoding))
    assert reader(tmp_path / "t", encoding=encoding)[0][0].endswith("Zürich")
    with pytest.raises(ValueError, match="encoding='klingon'"):
        reader(tmp_path / "t", encoding="klingon")


def test_lines_are_taken_as_they_stand():
    lines = ["# one", '"two",\t2', "a\u2028b\x0cc", ";"]
    assert fd.read_lines(file(" \r\n \r\n".join(lines))) == (lines, lines)


def test_lines_from_a_column():
    table = 'no,city\n7,"Washington, D.C."\n'
    assert fd.read_lines(file(table), column="city", id_column="no") == (["7"], ["Washington, D.C."])
    with pytest.raises(ValueError, match="could be a header"):
        fd.read_lines(file("Bern,CH\nRome,IT\n"), column=0)


@pytest.mark.parametrize("reader", TEXT_READERS)
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty", b"", "has no rows"),
        ("blank", b"\n \n", "has no rows"),
        ("latin", b"a\nb\nZ\xfcrich\n", "not utf-8 text, from about line 3"),
        ("plain.gz", b"ff\ta\n", "cannot be read"),
        ("cut.gz", gzip.compress(b"ff\ta\n" * 99)[:-9], "cannot be read"),
    ],
)
def test_unreadable_text(tmp_path, reader, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name} .*{message}"):
        reader(tmp_path / name)


@pytest.mark.parametrize("reader", TEXT_READERS)
def test_overlong_line_is_refused_before_it_is_read(monkeypatch, reader):
    monkeypatch.setattr(text, "MAX_LINE_LENGTH", 100)
    monkeypatch.setattr(text, "BLOCK_LENGTH", 10)
    endless = file("ff\n" + "f" * 10_000)
    with pytest.raises(ValueError, match="line 2: is over the limit of 100"):
        reader(endless)
    assert endless.tell() < 200


@pytest.mark.parametrize("reader", [fd.read_table, fd.read_hashes])
@pytest.mark.parametrize("header", [None, True])
@pytest.mark.parametrize("content", [" |\n", ",,,\x1e", "\x1d"])
def test_what_fuzzing_found(reader, header, content):
    with pytest.raises(ValueError, match=r"^the text"):
        reader(file(content), header=header)


def test_npy_is_mapped(tmp_path):
    np.save(tmp_path / "x.npy", VALUES)
    ids, X = fd.read_array(tmp_path / "x.npy")
    assert isinstance(X, np.memmap)
    assert (ids, X.tolist()) == (range(3), VALUES)


def test_npz(tmp_path):
    np.savez(tmp_path / "x.npz", a=VALUES, b=np.eye(2), ids=NAMES)
    ids, X = fd.read_array(tmp_path / "x.npz", key="a")
    assert (ids, X.tolist()) == (NAMES, VALUES)
    with pytest.raises(ValueError, match="'a', 'b'"):
        fd.read_array(tmp_path / "x.npz")
    with pytest.raises(ValueError, match="3 ids for 2 rows"):
        fd.read_array(tmp_path / "x.npz", key="b")


def test_sparse_npz(tmp_path):
    sparse = pytest.importorskip("scipy.sparse")
    sparse.save_npz(tmp_path / "x.npz", sparse.coo_array(VALUES))
    assert fd.read_array(tmp_path / "x.npz")[1].toarray().tolist() == VALUES


@pytest.mark.parametrize("name", ["a.npy", "b.npz", "c.npy"])
def test_nothing_is_unpickled(tmp_path, name):
    objects = np.array([{}], dtype=object)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "b.npz", objects)
    (tmp_path / "c.npy").write_bytes(pickle.dumps(np.eye(2)))
    with pytest.raises(ValueError, match=r"Python objects|not a \.npy"):
        fd.read_array(tmp_path / name)


def test_real_files(data):
    ids, codes = fd.read_fps(data / "chebi_rdmaccs.fps.gz")
    assert (len(ids), ids[0], codes.nbits) == (2000, "CHEBI:776", 166)
    assert len(fd.pairs(codes, metric="tanimoto", min_similarity=0.8)) == 13_922
    assert len(fd.read_lines(data / "cities.txt.gz")[1]) == 34_006
