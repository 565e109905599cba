"""Files of sets, in Python and on the command line."""

import io

import numpy as np
import pytest

import fastdist as fd
from tests.cli.test_cli import cells, run  # noqa: F401
from tests.sparse.test_sets import contents

SEEN = {"ann": {"Alien", "Good, Bad"}, "bob": {"Alien"}, "cem": set(), "dee": {"Tron", "Up", "Alien"}}
PLAIN = "ann\tAlien;Good, Bad\nbob\tAlien\ncem\t\ndee\tTron;Up;Alien\n"


def read(text, **options):
    ids, sets = fd.read_sets(io.StringIO(text), **options)
    return dict(zip(ids, contents(sets), strict=True))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (PLAIN, {}),
        ("user\tfilms\n" + PLAIN, {}),
        ("# who saw what\n\nviewer\tmovies\n" + PLAIN, {}),
        ("who\tsaw\n" + PLAIN, {"header": True}),
        (PLAIN.replace(";", " ; ").replace("Up", "Up;;Up;"), {}),
        (PLAIN.replace(";", "|"), {"separator": "|"}),
        ('ann,"Alien;Good, Bad"\nbob,Alien\ncem,\ndee,Tron;Up;Alien\n', {}),
        ('ann;"Alien;Good, Bad"\nbob;Alien\ncem;\ndee;"Tron;Up;Alien"\n', {}),
        (PLAIN.replace("\t", ";"), {"delimiter": ";"}),
        ("ann\tAlien\nbob\tAlien\ncem\t\ndee\tTron;Up\nann\tGood, Bad\ndee\tAlien\n", {}),
        ("age\tid\tseen\n" + "".join(f"30\t{line}\n" for line in PLAIN.splitlines()), {}),
    ],
)
def test_layouts(text, options):
    assert read(text, **options) == SEEN


def test_first_rows():
    assert read("bob\tAlien\nann\tUp;Tron\n") == {"bob": {"Alien"}, "ann": {"Up", "Tron"}}
    assert read("who\tsaw\n1\t007\n2\t7\n") == {"1": {"007"}, "2": {"7"}}


def test_without_ids():
    assert read("a, b;c\nc, d\n", id_column=False) == {0: {"a, b", "c"}, 1: {"c, d"}}
    assert read("1 2 3\n2\n", id_column=False, separator=" ") == {0: {"1", "2", "3"}, 1: {"2"}}
    assert read("1\t2\t3\n2\n", id_column=False, separator="\t") == {0: {"1", "2", "3"}, 1: {"2"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("a;b;c\nb;c\n", "line 1: .*--no-ids"),
        ("ann Alien\nbob Tron\n", "line 1: has no tab"),
        (PLAIN + "eva Alien;Up\n", "line 5: .* 1 field"),
        (PLAIN + "\tAlien\n", "line 5: has no id"),
        ("ann\ta,b\nbob\tb,c\n", "--separator"),
        ("1\t10\t5\n1\t11\t3\n", "3 columns"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_nearest_users_and_films(run):  # noqa: F811
    header, first, *others = cells(run("topk FILMS --kind sets --id ann -k 15"))
    assert header == ["id", "neighbour", "rank", "distance", "similarity", "shared"]
    assert (first[1], float(first[4]), first[5], len(others)) == ("bob", pytest.approx(4 / 7), "4", 6)
    first = cells(run("topk FILMS --kind sets --id ann -k 1 --metric cosine"))[1]
    assert float(first[4]) == pytest.approx(4 / 30**0.5)
    assert cells(run("topk FILMS --kind sets --transpose --id Solaris -k 1"))[1][1::4] == ["Metropolis", "4"]


def test_other_sources_of_sets(run):  # noqa: F811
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
