"""Logs of ratings."""

import io

import pytest

import fastdist as fd

pytest.importorskip("scipy.sparse")

LOG = {"userId": [7, 7, 3, 3], "movieId": [20, 10, 10, 30], "rating": [4.5, 0, 3, None]}
EXPECTED = ["7", "3"], ["20", "10", "30"], {("7", "20"): 4.5, ("7", "10"): 0, ("3", "10"): 3}


def read(source, **options):
    users, items, matrix = fd.read_ratings(io.StringIO(source) if isinstance(source, str) else source, **options)
    entries = matrix.tocoo()
    assert matrix.shape == (len(users), len(items))
    return users, items, {(users[i], items[j]): x for i, j, x in zip(*entries.coords, entries.data, strict=True)}


@pytest.mark.parametrize(
    "text",
    [
        "7,20,4.5\n7,10,0\n3,10,3\n3,30,\n",
        "7\t20\t4.5\t881250949\n7\t10\t0\t1\n3\t10\t3\t2\n3\t30\tn/a\t3\n",
        "7::20::4.5::9\n7::10::0::9\n3::10::3::9\n3::30::NaN::9\n",
        "who;what;mark\n7;20;4,5\n7;10;0\n3;10;3\n3;30;\n7;20;4,5\n",
        "timestamp,rating,movieId,userId\n1,4.5,20,7\n1,0,10,7\n1,3,10,3\n1,,30,3\n",
        ",user,item,rating\n0,7,20,4.5\n1,7,10,0\n2,3,10,3\n3,3,30,\n",
        "stars,who,what\n4.5,7,20\n0,7,10\n3,3,10\n,3,30\n",
    ],
)
def test_layouts(text):
    assert read(text) == EXPECTED


def test_columns_by_name_or_position():
    text = "a,b,c,d\n20,7,1,4.5\n10,7,1,0\n10,3,1,3\n30,3,1,\n"
    assert read(text, columns=["b", "a", "d"]) == read(text, columns=[1, 0, 3]) == EXPECTED


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_frames(library):
    pytest.importorskip("pyarrow")
    module = pytest.importorskip(library)
    assert read(module.table(LOG) if library == "pyarrow" else module.DataFrame(LOG)) == EXPECTED


def test_parquet_and_json_lines(tmp_path):
    pytest.importorskip("pyarrow")
    frame = pytest.importorskip("pandas").DataFrame(LOG)
    frame.to_parquet(tmp_path / "log.parquet")
    frame.to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    assert read(tmp_path / "log.parquet") == read(tmp_path / "log.jsonl") == EXPECTED


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("ann,Alien,5\nbob,Alien,4\nann,Alien,3\n", {}, "line 3: 'ann' has already given 'Alien' another rating"),
        ("ann,Alien,5\nbob,Alien,4\nbob,Dune,good\n", {}, "line 3: column 3 has 'good', which is not a number"),
        ("ann,Alien,5\n,Alien,4\n", {}, "line 2: has no user"),
        ('ann,Alien,5\nbob,Alien,"1,234"\n', {}, "line 2.*decimal comma"),
        ("ann,Alien\nbob,Dune\n", {}, "fewer than three columns"),
        ("a,b,c,d\n1,2,3,4\n", {}, "say which hold the user, the item and the rating with columns"),
        ("ann,Alien,5\n", {"columns": [0, 1]}, "takes three columns"),
        ("ann,Alien,5\n", {"columns": [0, 0, 2]}, "one column twice"),
        ("user,item,rating\n", {}, "has no rows"),
        ("", {}, "has no rows"),
    ],
)
def test_faults(text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)
