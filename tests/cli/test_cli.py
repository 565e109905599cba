import gzip
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import fastdist as fd
from tests.cli.running import ICONS, POINTS, ROOT, cells


def launch(*arguments, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "fastdist", *map(str, arguments)], cwd=ROOT, **pipes | options)


def test_each_command_on_strings(run):
    files = {"names.txt": "Zürich\r\nBasel\r\nZurich\r\n"}

    def rows(command):
        return cells(run(f"{command} names.txt --kind strings", files))[1:]

    assert rows("pairs --max-distance 1") == [["Zürich", "Zurich", "1"]]
    assert rows("topk --id Zurich -k 1") == [["Zurich", "Zürich", "1", "1"]]
    assert rows("dedup --max-distance 1")[2] == ["Zurich", "0", "Zürich", "1"]
    assert rows("matrix")[0] == ["Zürich", "0", "6", "1"]
    assert ["1", "1", "33.3%", "2"] in [row[0].split()[:4] for row in rows("histogram")]


def test_dedup_of_the_icons(run):
    header, *rows = cells(run("dedup ICONS --kind bits --max-distance 4"))
    assert header == ["id", "keep", "representative", "distance"]
    largest = max(Counter(row[2] for row in rows).values())
    assert run.summary == f"859 rows of 64 bits, by hamming: kept 819, dropped 40; largest group {largest}\n"
    kept, expected = {}, []
    for digits, name in map(str.split, ICONS.read_text().splitlines()):
        near = [(other, (code ^ int(digits, 16)).bit_count()) for other, code in kept.items()]
        first = next(([name, "0", other, str(bits)] for other, bits in near if bits <= 4), None)
        expected.append(first or [name, "1", name, "0"])
        if not first:
            kept[name] = int(digits, 16)
    assert rows == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("dedup points.csv --max-distance 1 --only kept", "a|b"),
        ("dedup points.csv --max-distance 1 --only dropped --no-ids", "2"),
        (
            "dedup points.csv --max-distance 1 --against other.csv",
            "id keep representative distance|a 1 a 0|b 0 r 1|c 0 a 0.5",
        ),
        ("topk points.csv -k 1", "id neighbour rank distance|a c 1 0.5|b c 1 4.6097722286464435|c a 1 0.5"),
        ("topk points.csv --id a -k 99999999999", "id neighbour rank distance|a c 1 0.5|a b 2 5"),
        ("topk points.csv --id b --id a --max-distance 1", "id neighbour rank distance|a c 1 0.5"),
        ("topk points.csv --id b --against other.csv", "id neighbour rank distance|b r 1 1"),
        ("pairs points.csv --max-distance 0.1", "id neighbour distance"),
        (
            "pairs points.csv --max-distance 6.5 --metric minkowski -p 1",
            "id neighbour distance|a c 0.5|b c 6.5",
        ),
        ("matrix points.csv --metric cityblock", "id a b c|a 0 7 0.5|b 7 0 6.5|c 0.5 6.5 0"),
        ("matrix points.csv --against other.csv --columns y", "id r|a 5|b 1|c 4.5"),
        (
            "pairs m.fps --metric tanimoto --min-similarity 0.2",
            "id neighbour distance similarity|p q 0.8 0.2",
        ),
        ("topk same.csv --id 2 -k 1", "id neighbour rank distance|2 0 1 0"),
    ],
)
def test_results(run, command, expected):
    files = {"other.csv": "y,x,name\n5,3,r\n", "m.fps": "1f\tp\n01\tq\n", "same.csv": "5\n5\n5\n"}
    assert cells(run(command, files)) == [row.split() for row in expected.split("|")]


def test_one_row_is_measured_as_among_all(run, rng):
    np.save("x.npy", rng.normal(size=(20, 3)))
    everything = cells(run("topk x.npy -k 2 --metric mahalanobis"))
    assert cells(run("topk x.npy -k 2 --metric mahalanobis --id 0")) == everything[:3]


@pytest.mark.parametrize(
    "array",
    [
        np.array([[255, 1], [0, 0]], np.uint8),
        np.array([[-1, 1], [0, 0]], np.int8),
        np.array([[511], [0]], ">u8"),
        np.array([511, 0]),
        np.array([[True] * 9, [False] * 9]),
        np.array(["01ff", "0000"]),
    ],
)
def test_bits_from_arrays(run, array):
    np.save("x.npy", array)
    assert cells(run("pairs x.npy --kind bits --max-distance 9"))[1:] == [["0", "1", "9"]]


@pytest.mark.parametrize(("option", "dtype"), [("", np.int32), ("--dtype uint8", np.uint8)])
def test_matrix_as_npy(run, option, dtype):
    run(f"matrix ICONS --kind bits -o d.npy {option}")
    codes = fd.read_hashes(ICONS)[1].packed
    expected = np.unpackbits(codes[:, None] ^ codes, axis=2).sum(axis=2, dtype=dtype)
    np.testing.assert_array_equal(np.load("d.npy"), expected, strict=True)


def test_long_output_keeps_every_digit(run, rng):
    X = rng.normal(size=(400, 2))
    np.save("x.npy", X)
    run("pairs x.npy --max-distance 99 -o pairs.csv.gz")
    run("matrix x.npy -o matrix.tsv")
    with gzip.open("pairs.csv.gz") as file:
        found = np.loadtxt(file, delimiter=",", skiprows=1)
    np.testing.assert_array_equal(found, np.c_[*np.triu_indices(400, 1), fd.pdist(X)])
    np.testing.assert_array_equal(np.loadtxt("matrix.tsv", skiprows=1), np.c_[range(400), fd.cdist(X, X)])


def test_ids_stay_text(run):
    ids = ["=1+1", "@a", "-2", "+a", "a\tb", "a\nb", '"a"', "a,b", "007"]
    np.savez("x.npz", x=np.arange(9.0)[:, None], ids=ids)
    assert [row[0] for row in cells(run("dedup x.npz --max-distance 0"))[1:]] == ids
    run("dedup x.npz --max-distance 0 -o out.csv")
    assert [row[0] for row in cells(Path("out.csv").read_text(), ",")[1:]] == [
        "'=1+1",
        "'@a",
        "-2",
        "'+a",
        *ids[4:],
    ]
    assert "--null" in run("dedup x.npz --max-distance 0 --only kept", status=1)
    assert run("dedup x.npz --max-distance 0 --only kept -0").split("\0") == [*ids, ""]


def test_kept_file_is_not_listed_as_dropped(run):
    files = {"h": "ff\ta.png\nff\ta.png\nff\tb.png\n"}
    assert run("dedup h --kind bits --max-distance 0 --only dropped", files) == "b.png\n"
    assert "1 not listed" in run.summary


@pytest.mark.parametrize("options", ["", "--metric seuclidean", "--against y.npy"])
def test_histogram_agrees_with_topk_and_dedup(run, rng, options):
    np.save("x.npy", rng.normal(size=(200, 3)))
    np.save("y.npy", rng.normal(size=(20, 3)))
    nearest = np.array([float(row[3]) for row in cells(run(f"topk x.npy -k 1 {options}"))[1:]])
    within = 0
    for limit, rows, dropped in cells(run(f"histogram x.npy --bins 5 -o - {options}"))[1:]:
        within += int(rows)
        assert within == np.count_nonzero(nearest <= float(limit))
        assert int(dropped) == run(f"dedup x.npy --max-distance {limit} --only dropped {options}").count("\n")
    assert within >= 198


def test_histogram_drawing(run):
    lines = [line.split() for line in run("histogram ICONS --kind bits").splitlines()[1:]]
    assert {line[0]: line[1] for line in lines}.items() >= {
        "0": "3",
        "2": "13",
        "4": "40",
        "8": "161",
    }.items()
    assert max(lines, key=lambda line: int(line[3]))[4] == "█" * 36


def test_histogram_stops_at_the_given_distance(run):
    assert cells(run("histogram ICONS --kind bits --max-distance 8 --bins 1 -o -"))[1:] == [
        ["0", "6", "3"],
        ["8", "298", "161"],
    ]


def test_histogram_picture(run):
    pytest.importorskip("matplotlib")
    run("histogram points.csv --plot h.png")
    assert Path("h.png").read_bytes().startswith(b"\x89PNG")


def test_missing_matplotlib(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "pip install matplotlib" in run("histogram points.csv --plot h.png", status=1)


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("sort", 2, "COMMAND"),
        ("dedup points.csv", 2, "--max-distance"),
        ("topk points.csv -k 1 other.csv", 2, "--against"),
        ("topk points.csv points.csv", 1, "only once"),
        ("topk points.csv -k 0", 2, "whole number"),
        ("topk absent.csv", 1, "absent.csv: No such file"),
        ("topk points.csv -o absent/out.tsv", 1, "absent/out.tsv: No such file"),
        ("topk points.csv -o out.npy", 1, "this output is text"),
        ("topk points.csv --id z", 1, "no id 'z'"),
        ("topk points.csv --metric cosmic", 1, "cosmic"),
        ("topk points.csv --against other.csv", 1, "different columns"),
        ("topk ICONS --kind bits --transpose", 1, "takes vectors"),
        ("topk ICONS", 1, "--kind"),
        ("topk bad --kind bits", 1, "bad, line 2"),
        (
            "topk numbered.csv",
            1,
            "the column of ids with --id-column, or say that there is none with --no-ids",
        ),
        ("dedup ICONS --kind bits --metric jaccard --min-similarity 80", 1, "--min-similarity 80"),
    ],
)
def test_errors(run, command, status, message):
    files = {"bad": "ff\nfg\n", "other.csv": "x,z\n0.5,2\n", "numbered.csv": "7,0.5\n8,1\n"}
    assert message in run(command, files, status)
    assert sorted(os.listdir()) == sorted([*files, "points.csv"])


@pytest.mark.parametrize("command", ["topk points.csv -o old.tsv", "matrix points.csv -o old.npy"])
def test_failure_leaves_the_old_output(run, command):
    name = command.split()[-1]
    run(f"{command} --metric cosmic", {name: "old"}, status=1)
    assert (Path(name).read_text(), len(os.listdir())) == ("old", 2)


@pytest.mark.skipif(os.name != "posix", reason="links, modes and signals")
class TestPosix:
    def test_output_is_never_an_input(self, run):
        os.symlink("points.csv", "link.csv")
        for command in ["points.csv -o ./points.csv", "other.csv --against points.csv -o link.csv"]:
            assert "is an input" in run(f"topk {command}", {"other.csv": POINTS}, status=1)
        with open("points.csv") as file:
            process = launch("topk", "-", "--kind", "vectors", "-o", Path("points.csv").resolve(), stdin=file)
        assert b"is an input" in process.communicate()[1]
        assert Path("points.csv").read_text() == POINTS

    def test_replaced_output_stays_private(self, run):
        Path("out.tsv").touch(0o600)
        run("topk points.csv -o out.tsv")
        assert Path("out.tsv").stat().st_mode & 0o777 == 0o600

    @pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
    def test_interruption_leaves_nothing(self, tmp_path, name):
        number = getattr(signal, name)
        process = launch(
            "topk",
            "-",
            "--kind",
            "bits",
            "-o",
            tmp_path / "out.tsv",
            preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        )
        process.stdin.write(b"ff\n" * 100_000)  # More than a pipe holds, so this returns once it is being read.
        assert len(os.listdir(tmp_path)) == 1
        process.send_signal(number)
        assert (process.communicate(), process.returncode) == ((b"", b""), 128 + number)
        assert os.listdir(tmp_path) == []


def test_standard_streams_are_utf8_in_any_locale():
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    process = launch("dedup", "-", "--kind", "bits", "--max-distance", 0, "--only", "kept", "-q", env=ascii_locale)
    assert process.communicate("\ufeffff\t猫\r\n".encode()) == ("猫\n".encode(), b"")


def test_closed_pipe_ends_quietly():
    process = launch("matrix", ICONS, "--kind", "bits")
    process.stdout.readline()
    process.stdout.close()
    assert (process.communicate()[1], process.returncode) == (b"", 0)
