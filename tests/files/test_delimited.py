"""What Python's csv module and pandas write is read back as it was."""

import csv
import io

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import fastdist as fd

# Spaces and tabs around a field that is not quoted are padding.
TEXTS = st.lists(st.text('ab1 ,;|#"\n\r\t', max_size=12).map(lambda text: text.strip(" \t")), min_size=1, max_size=6)


def written(rows, **dialect):
    file = io.StringIO(newline="")
    csv.writer(file, **dialect).writerows(rows)
    file.seek(0)
    return file


@given(TEXTS, st.sampled_from(",;|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), st.sampled_from([1, -1]))
@example(["abc\n", "def"], ",", csv.QUOTE_MINIMAL, 1)
@example(["abc\n;\ndef", "", "a\r\n\r\nb"], ",", csv.QUOTE_MINIMAL, 1)
def test_texts_from_the_csv_writer(texts, delimiter, quoting, order):
    ids = [f"r{row}" for row in range(len(texts))]
    rows = [row[::order] for row in [("id", "text"), *zip(ids, texts, strict=True)]]
    assert fd.read_lines(written(rows, delimiter=delimiter, quoting=quoting), column="text", id_column="id") == (
        ids,
        texts,
    )


@given(TEXTS, st.booleans(), st.sampled_from(",\t"))
@example([""], False, ",")
def test_texts_from_pandas(texts, index, delimiter):
    pd = pytest.importorskip("pandas")
    # Between tabs, lines that are whole rows each are taken as rows.
    texts = [text.replace("\t", "t") for text in texts] if delimiter == "\t" else texts
    saved = pd.DataFrame({"text": texts}).to_csv(index=index, sep=delimiter, lineterminator="\r\n")
    assert fd.read_lines(io.StringIO(saved, newline=""), column="text")[1] == texts


@given(TEXTS)
def test_ids_from_the_csv_writer(texts):
    ids = [f"{text}x{text}" for text in texts]
    found, X = fd.read_table(written([("name", "x"), *([name, 0.5] for name in ids)]), id_column="name")
    assert (found, X.tolist()) == (ids, [[0.5]] * len(ids))


@pytest.mark.parametrize("header", [True, False])
def test_long_texts(header):
    texts = ['\tint x;\n  say("a, b");\n\n' * 9000, " quoted, with spaces "]
    limit = csv.field_size_limit()
    file = written([("text", "n")] * header + [(text, 1) for text in texts])
    assert fd.read_lines(file, column=0, header=header)[1] == texts
    assert csv.field_size_limit() == limit
