"""Files of sets."""

import io

import numpy as np
import pytest

import fastdist as fd

SEEN = {"ann": {"Alien", "Good, Bad"}, "bob": {"Alien"}, "cem": set(), "dee": {"Tron", "Up", "Alien"}}
PLAIN = "ann\tAlien;Good, Bad\nbob\tAlien\ncem\t\ndee\tTron;Up;Alien\n"


def read(text, **options):
    ids, sets = fd.read_sets(io.StringIO(text), **options)
    held = fd.similarity(sets, fd.Sets.from_iterables([item] for item in sets.items)) > 0
    return {name: {sets.items[k] for k in np.flatnonzero(row)} for name, row in zip(ids, held, strict=True)}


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


def test_log_of_items_with_commas():
    assert read("ann\tA, B\nann\tC, D\n") == {"ann": {"A, B", "C, D"}}


def test_without_ids():
    assert read("a, b;c\nc, d\n", id_column=False) == {0: {"a, b", "c"}, 1: {"c, d"}}
    assert read("1 2 3\n2\n", id_column=False, separator=" ") == {0: {"1", "2", "3"}, 1: {"2"}}
    assert read("1\t2\t3\n2\n", id_column=False, separator="\t") == {0: {"1", "2", "3"}, 1: {"2"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("a;b;c\nb;c\n", "line 1: .*id_column=False"),
        ("ann Alien\nbob Tron\n", "line 1: has no tab"),
        (PLAIN + "eva Alien;Up\n", "line 5: .* 1 field"),
        (PLAIN + "\tAlien\n", "line 5: has no id"),
        ("ann\ta,b\nbob\tb,c\n", "choose with separator"),
        ("1\t10\t5\n1\t11\t3\n", "3 columns"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)
