"""A file as people really save it reads as the clean one does, or the message says why not."""

import csv
import datetime
import gzip
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kentroid.engine.errors import InputError
from kentroid.tables import delimited
from kentroid.tables.numeric import numeric_columns
from kentroid.tables.reading import ReadOptions, read_table

CLEAN = 'name,x,y\n"Ann, A",1.5,1200\nBob,2.25,30\nCy,-3,4\n'
VALUES = [[1.5, 1200], [2.25, 30], [-3, 4]]
QUICK = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadOptions(**options))

    return read


def cells(table):
    return [list(row) for batch in table.batches() for row in batch.frame.rows()]


def numbers(table):
    return numeric_columns(table, left_out=()).matrix(gaps=True)


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "semicolons": "name;x;y\nAnn, A;1,5;1.200\nBob;2,25;30\nCy;-3;4\n",
    "tabs": "name\tx\ty\nAnn, A\t1.5\t1200\nBob\t2.25\t30\nCy\t-3\t4\n",
    "bars": "name|x|y\nAnn, A|1.5|1200\nBob|2.25|30\nCy|-3|4\n",
    "sep line": "sep=,\n" + CLEAN,
    "title": "Sales report\n\n" + CLEAN,
    "padded title": "Sales report,,\n,,\n" + CLEAN,
    "export details": "Exported:,2024-01-01\nBy:,Ann\n" + CLEAN,
    "row count": "Report,,\nRows,3,\n" + CLEAN,
    "group names": ",Size,Size\n" + CLEAN,
    "units": CLEAN.replace("y\n", "y\n,(cm),(g)\n"),
    "no units": CLEAN.replace("y\n", "y\n,-,-\n"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "line of spaces": CLEAN.replace("Bob", "   \nBob"),
    "blank lines": "\n" + CLEAN.replace("Bob", "\nBob") + "\n\n",
    "spaces": 'name, x, y\n"Ann, A", 1.5, 1200\nBob, 2.25, 30\nCy, -3, 4\n',
    "separator rows": CLEAN + ",,\n,,\n",
    "one separator row": CLEAN + ",,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,0.75,1234\n",
    "totals and more": CLEAN + "Total (all),0.75,1234\nMax,2.25,1200\n\nSource: a survey\n",
    "subtotals": CLEAN.replace("Cy", "A Total,3.75,1230\nCy") + "B Total,-3,4\nTotal,0.75,1234\n",
    "means": CLEAN + "Average,0.25,411.33\n",
    "totals first": CLEAN.replace("y\n", "y\nTotal,0.75,1234\n"),
    "footnotes": CLEAN + ",,\nAs of last week,,\nAsk Ann, or Bob\n",
    "query output": CLEAN.replace("y\n", "y\n----,--,--\n") + "(3 rows affected)\n",
    "joined files": CLEAN.replace("Cy", "name,x,y\nCy"),
    "lined up": 'name      x     y\n"Ann, A"  1.5   1200\nBob\t2.25\t\t30\nCy  -3 4\n',
    "kept as text": CLEAN.replace("2.25", "'2.25").replace("30", '="30"').replace("4", "R$ 4"),
    "money": 'name,x,y\n"Ann, A",$1.50,"$1,200"\nBob,$2.25,$30\nCy,($3.00),$4\n',
    "trailing minus": CLEAN.replace("-3", "3-"),
    "typography": 'name,x,y\n"Ann, A",1.5%,1\u202f200\nBob,225e-2,\uff13\uff10\nCy,−3,4 €\n',
}


@pytest.mark.parametrize("variant", SAME_AS_CLEAN)
def test_reads_as_the_clean_file(read, variant):
    table = read(SAME_AS_CLEAN[variant])
    assert table.columns == ["name", "x", "y"]
    assert numbers(table).tolist() == VALUES
    assert [row[0] for row in cells(table)] == ["Ann, A", "Bob", "Cy"]


@pytest.mark.parametrize(
    ("text", "names", "values"),
    [
        ("1,2\n3,4\n5,7\n", ["column_1", "column_2"], [[1, 2], [3, 4], [5, 7]]),
        ("0,1\n3,4\n5,7\n", ["column_1", "column_2"], [[0, 1], [3, 4], [5, 7]]),
        ("1,5;2,5\n3,5;4,5\n", ["column_1", "column_2"], [[1.5, 2.5], [3.5, 4.5]]),
        ("  1.5   2\n 10.5  20\n", ["column_1", "column_2"], [[1.5, 2], [10.5, 20]]),
        ("a b\n1.5 2\n10.5 20\n", ["a", "b"], [[1.5, 2], [10.5, 20]]),
        ("1,\n3,4\n5,7\n", ["column_1", "column_2"], [[1, np.nan], [3, 4], [5, 7]]),
        ("5.1,setosa\n4.9,setosa\n", ["column_1", "column_2"], [[5.1], [4.9]]),
        ("0,1\n0.5,1.5\n2.5,3.5\n", ["0", "1"], [[0.5, 1.5], [2.5, 3.5]]),
        ("land,2019,2020\nA,1,2\nB,3,5\n", ["land", "2019", "2020"], [[1, 2], [3, 5]]),
        ("Rows,2\n\nn,x\nA,1\nB,2\n", ["n", "x"], [[1], [2]]),
        (",x\n0,1.5\n1,2\n", ["column_1", "x"], [[0, 1.5], [1, 2]]),
        ("x\n1,5\n2\n3,25\n", ["x"], [[1.5], [2], [3.25]]),
        ("unit price\n1\n2\n", ["unit price"], [[1], [2]]),
        ("1\n2\n4\n", ["column_1"], [[1], [2], [4]]),
        ("x,x,\n1,2,3\n", ["x", "x_2", "column_3"], [[1, 2, 3]]),
        ('"x","y"\n"a",1,2\n"b",3,4\n', ["column_1", "x", "y"], [[1, 2], [3, 4]]),
        ("*,^.*$\n1,2\n", ["*", "^.*$"], [[1, 2]]),
        ("n,x\nA,NA\nB,2\nC,#DIV/0!\nD,3\n", ["n", "x"], [[np.nan], [2], [np.nan], [3]]),
        ("n,x\nA,1\nB,2\nTotal,1\n", ["n", "x"], [[1], [2], [1]]),
        ("n,x\nAverage,1\nB,3\nAverage,2\n", ["n", "x"], [[1], [3], [2]]),
        ("n,x\nA,1\nTotal Oil,1\nB,2\nTotal Wine,5\n", ["n", "x"], [[1], [1], [2], [5]]),
        ("n,x\nA,1\nB,2\nMax,2\n", ["n", "x"], [[1], [2], [2]]),
        ("n,x\nA,1\nB,2\nMary Ann Lee,\n", ["n", "x"], [[1], [2], [np.nan]]),
        ("x,y\n" + "1,2\n" * 8 + "8,16\n", ["x", "y"], [[1, 2]] * 8),
        ("x,y\n" + "1,2\n" * 8 + "8,17\n", ["x", "y"], [[1, 2]] * 8 + [[8, 17]]),
        ("n,x\nA, $ -  \nB,:\nC,$2\n", ["n", "x"], [[0], [np.nan], [2]]),
        ("n,x\nA\0,1\nB,2\n", ["n", "x"], [[1], [2]]),
        ("x,y\n-,-\n1,2\n3,5\n", ["x", "y"], [[np.nan, np.nan], [1, 2], [3, 5]]),
        ("# x y\n1 2\n3 5\n", ["x", "y"], [[1, 2], [3, 5]]),
        ("x\ty\n1\t2\n3\t\t5\n6\t7\n", ["x", "y"], [[1, 2], [3, 5], [6, 7]]),
        ("x\ty\tz\n1\t2\t3\n3\t\t5\n", ["x", "y", "z"], [[1, 2, 3], [3, np.nan, 5]]),
        ("x,y\n1,\n2,3\n,\n", ["x", "y"], [[1, np.nan], [2, 3], [np.nan, np.nan]]),
        ("x,y\n1,1\n,\n2,3\n", ["x", "y"], [[1, 1], [np.nan, np.nan], [2, 3]]),
    ],
)
def test_names_and_values(read, text, names, values):
    table = read(text)
    assert table.columns == names
    np.testing.assert_array_equal(numbers(table), values)


def test_a_table_of_words_has_a_header_unless_its_first_row_recurs(read):
    assert read("color,size\nred,big\nblue,small\n").columns == ["color", "size"]
    assert len(cells(read("red,big\nblue,small\nred,small\nblue,big\n"))) == 4


def test_options_overrule_what_is_detected(read):
    assert read("1,2\n3,4\n", header=True).columns == ["1", "2"]
    assert cells(read("a,b\nc,d\n", header=False)) == [["a", "b"], ["c", "d"]]
    assert numbers(read("x;y\n1,234;5\n", decimal=",")).tolist() == [[1.234, 5]]
    assert numbers(read("x;y\n1,234;5\n", decimal=".")).tolist() == [[1234, 5]]
    assert read("x:y\n1:2\n", separator=":").columns == ["x", "y"]
    assert read("é,y\n1,2\n".encode("cp1252"), encoding="cp1252").columns == ["é", "y"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",,\n \n", "is empty"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        ('[{"x": 1, "y": 2}]', "is JSON"),
        ("x y z\n1 2 3\n4 6\n7 8 9\n1 2 4\n", "row 3 has 2 cells"),
        ("x,y\n", "no rows"),
        ("x,y\n1,2\n3,12O\n5,6\n", "row 3, column 'y': '12O'"),
        ("n,y\nA,12O\nB,4\nC,6\n", "row 2, column 'y': '12O'"),
        ("n,y\nA,twelve\nB,4\nC,6\n", "row 2, column 'y': 'twelve'"),
        ("Title\n\nx,y\n1,2\n\n3,inf\n5,6\n", "row 6, column 'y': 'inf'"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "row 3 has 3 cells"),
        ('x,y\n1,2\n3,"4\n6,7\n', "row 3: a quotation mark"),
        ("x;y\n1,234;5\n", "--decimal"),
        ("x;y\n1.234;5\n", "--decimal"),
        ("é,y\n1,2\n".encode("cp1252"), "--encoding"),
        ("x,y\n1,2\n".encode("utf-16"), "--encoding"),
        (b"PAR1\x15 cut short", "Parquet"),
        (b"PK\x03\x04 cut short", "workbook"),
        (b"\x93NUMPY cut short", "NumPy"),
        (gzip.compress(CLEAN.encode())[:-9], "compressed"),
        (",".join("1" * 100_001), "limit is 100,000"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_mistake_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        numbers(read(content))


def test_an_array_of_objects_is_never_unpickled(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}, {}], object))
    with pytest.raises(InputError, match="NumPy"):
        read_table(tmp_path / "objects.npy")


def test_a_workbook_keeps_every_digit_and_finds_its_table(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Cover").write_column("A1", ["Read me", "See the next sheet"])
        book.add_worksheet("Blank")
        sheet = book.add_worksheet("Data")
        sheet.write("B1", "Readings")
        sheet.write_row("B3", ["id", "x", "y", "day"])
        day = book.add_format({"num_format": "yyyy-mm-dd"})
        for row, values in {3: ["007", 1 / 3, 1e-12], 5: ["008", 2, "-"], 6: ["009", 3, 5]}.items():
            sheet.write_row(row, 1, values)
            sheet.write_datetime(row, 4, datetime.date(2024, 1, row), day)
        book.add_worksheet("Other").write_column("A1", ["z", 1, 2])
    table = read_table(tmp_path / "book.xlsx")
    assert table.columns == ["id", "x", "y", "day"]
    values = numeric_columns(table, ["x", "y"]).matrix(gaps=True)
    np.testing.assert_array_equal(values, [[1 / 3, 1e-12], [2, np.nan], [3, 5]])
    assert cells(table)[0][::3] == ["007", datetime.date(2024, 1, 3)]
    assert table.row_number(1) == 6
    assert read_table(tmp_path / "book.xlsx", ReadOptions(sheet="other")).columns == ["z"]
    with pytest.raises(InputError, match="'Cover', 'Blank', 'Data', 'Other'"):
        read_table(tmp_path / "book.xlsx", ReadOptions(sheet="Nope"))


@pytest.mark.parametrize("dtype", ["float32", ">f8", "int16", "uint8", "float16"])
def test_arrays_of_any_type(tmp_path, dtype):
    np.save(tmp_path / "x.npy", np.asfortranarray(np.array([[1, 2], [3, 5]], dtype)))
    table = read_table(tmp_path / "x.npy")
    assert numbers(table).tolist() == cells(table) == [[1, 2], [3, 5]]


def test_frames_and_parquet(tmp_path):
    columns = {"x": [1.5, None, 3], "y": ["1", "2", "n/a"], "n": ["a", None, "c"]}
    pl.DataFrame(columns, strict=False).write_parquet(tmp_path / "x[1].parquet")
    frame = pd.DataFrame(columns)
    nullable = frame.convert_dtypes().astype({"n": "category"})
    for source in (frame, nullable, columns, tmp_path / "x[1].parquet"):
        np.testing.assert_array_equal(
            numbers(read_table(source)), [[1.5, 1], [np.nan, 2], [3, np.nan]]
        )


@QUICK
@given(
    rows=st.lists(st.text('ab ,;"\n\té=', max_size=5), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t"),
    block=st.sampled_from([1, 7, 30, 10_000]),
)
def test_any_written_cell_comes_back_whatever_the_blocks(read, monkeypatch, rows, separator, block):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    written = [[str(number), "t" + text, "5"] for number, text in enumerate(rows)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["n", "text", "x"], *written])
    assert cells(read(text.getvalue())) == written


@QUICK
@given(st.lists(st.sampled_from(['5" x', 'a"b"', '"q,r"', "p", '6"']), min_size=2, max_size=8))
def test_stray_quotes_never_join_rows(read, texts):
    lines = [f"{number},{text},{text}" for number, text in enumerate(texts)]
    assert cells(read("\n".join(["n,a,b", *lines]))) == list(csv.reader(lines))


PIECES = [*'12,,,;\t"\n\n\n .-e\r\x00', "x", "NA", "1.5", "sep=", "Total", "\ufeff", "1e999"]


@QUICK
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_is_read_or_refused(read, text):
    try:
        values = numbers(read(text))
    except InputError:
        return
    assert len(values) <= len(text.splitlines())
    assert not np.isinf(values).any()
