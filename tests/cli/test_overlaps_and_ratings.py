"""Tversky's weights and logs of ratings on the command line."""

import pytest

from tests.cli.running import cells

LOG = "ann,A,0\nann,B,1\nann,C,2\nbob,C,5\nbob,B,3\nbob,A,1\ncy,A,2\ncy,B,1\n"


def test_tversky(run):
    files = {"sets.tsv": "part\ta;b\nwhole\ta;b;c;d\n"}
    command = "pairs sets.tsv --kind sets --metric tversky --min-similarity 0.8"
    assert cells(run(f"{command} --alpha 0.75 --beta 0.25", files))[1:] == [["part", "whole", "0.2", "0.8", "2"]]
    assert "tversky needs --alpha and --beta" in run(command, files, 1)


def test_ratings(run):
    pytest.importorskip("scipy.sparse")
    files = {"log.csv": LOG, "new.csv": "dev,Z,9\ndev,C,0\ndev,B,1\ndev,A,2\n"}

    def near(options):
        return [row[:2] for row in cells(run(f"pairs log.csv --kind ratings {options}", files))[1:]]

    assert near("--min-similarity 1 --min-overlap 3") == [["ann", "bob"]]
    assert "3 rows with 8 ratings, by nan_correlation" in run.summary
    assert near("--min-similarity 1 --against new.csv") == [["cy", "dev"]]
    assert near("--min-similarity 1 --transpose") == [["A", "C"], ["B", "C"]]
    assert near("--min-similarity 13 --metric inner_product") == [["ann", "bob"]]
    assert "not a data set" in run("dedup log.csv --kind ratings --min-similarity 1 --write clean", files, 1)
