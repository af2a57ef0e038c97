import io

import numpy as np
import pandas as pd
import pytest

from gsn_pymc.data.reading import read_table

VALUES = [1.5, 2.25, 1300.0, -4.0]


def read(tmp_path, text, column=None, decimal=None):
    path = tmp_path / "data.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    table = read_table(path, decimal)
    column = column or table.only_numeric_name()
    return table.frame({column: "number"})[column].tolist(), " ".join(table.notes)


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("x\n1.5\n2.25\n1300\n-4\n", None),
        ("\ufeffX\r\n1.5\r\n2.25\r\n1.3e3\r\n\u22124", "x"),
        ("x,\n1.5e0,\n2.25E+00,\n1.3e3,\n-4e0,\n", None),
        ("1.5\n2.25\n1300\n-4\n", None),
        ("x\n1,5\n2,25\n1300\n-4\n", None),
        ("x\n1,5\n2,25\n1300,0\n-4,0\n", None),
        ('x\n"1,5"\n"2,25"\n"1.300,00"\n-4\n', None),
        ('id,x\na,1.5\nb,2.25\nc,"1,300"\nd,-4\n', None),
        ("My data, 2020\n\nid;x\n1;1,5\n2;2,25\n;\n3;1300\n4;-4\n\n", "X"),
        ("sep=;\nid;x;\n1;1,5;\n2;2,25;\n3;1300;\n4;-4;\n", "x"),
        ("Title,,\n,id,x\n0,1,1.5\n1,2,2.25\n2,3,1300\n3,4,-4\n", "x"),
        (",x\n0,1.5\n1,2.25\n2,1300\n3,-4\n", None),
        ("id\t x \na\t1.5\nb\t 2.25\nc\t1300\nd\t-4\n", None),
        ("7,1.5\n8,2.25\n9,1300\n10,-4\n", "2"),
        ("größe\n1.5\n2.25\n1300\n-4\n".encode("cp1252"), "größe"),
        ("id\t長さ\r\na\t1.5\r\nb\t2.25\r\nc\t1300\r\nd\t-4\r\n".encode("utf-16"), "長さ"),
        ("id x\n1 1.5\n2 2.25\n3 1300\n4 -4\n", "x"),
        ("  id     x\n   a   1,5\n   b  2,25 \n   c  1300\n   d    -4\n", "x"),
        ('"x" "the id"\n"1" 1.5 "a b"\n"2" 2.25 "c"\n"3" 1300 "d"\n"4" -4 "e"\n', "x"),
        ("7 1.5\n8 2.25\n9 1300\n10 -4", "2"),
        ("x\r1.5\r2.25\r1300\r-4\r", None),
        ('id, x\na, 1.5,\n \nb, "2.25"\nc,  "1,300"\n"d\ne",-4\n,\n', "x"),
        ("first name,x\nann lee,1.5\nbo li,2.25\ncy ng,1300\ndi wu,-4\n", None),
        ("x,2020\n1.5,1\n2.25,2\n1300,3\n-4,4\n", "x"),
    ],
)
def test_files_as_people_save_them(tmp_path, text, column):
    assert read(tmp_path, text, column)[0] == VALUES


def test_empty_cells_are_counted_aloud(tmp_path):
    values, notes = read(tmp_path, "id,x\na,\nb,1\nc,NA\nd,2\n")
    assert values == [1, 2]
    assert "Left out 2 row(s) with an empty cell, the first on line 2" in notes


def test_a_stated_decimal_mark_settles_it(tmp_path):
    assert read(tmp_path, "x\n1,234\n2,500\n", decimal=",")[0] == [1.234, 2.5]
    assert read(tmp_path, "x\n1,234\n2,500\n", decimal=".")[0] == [1234, 2500]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x\n1,234\n2,500\n", "line 2: '1,234'.*decimals or thousands"),
        ("id;x\na;1.234\nb;500\n", "decimals or thousands"),
        ("1,5\n2,25\n", "one number or two columns"),
        ("x\n1.5\n2,5\n3.5\n", "line 3"),
        ("x\n1\n2\nthree\n4\n", "line 4: 'three'"),
        ("x\n1.2.3\n2\n3\n4\n", "line 2: '1.2.3'"),
        ("x\nabout 1.5\n2\n3\n4\n", "line 2: 'about 1.5'"),
        ("x\n#DIV/0!\n2\n3\n4\n", "line 2: '#DIV/0!'"),
        ("a,b\n1,2\n3,4\n", r"numeric columns \['a', 'b'\]"),
        ("id,x\na,1\nb,2\nTotal,3\n", "line 4 looks like a summary"),
        ("id,x\na,1\nb,2,5\nc,3\n", "line 3 has 3 cell"),
        ("", "is empty"),
        ("x\n", "no column of plain numbers|no rows"),
        ("x\n1\n2\ninf\n4\n", "line 4: 'inf'"),
        ("a,b,x\nu,v,1\nu,2\nu,v,3\nu,v,4\n", "line 3 has 2 cell"),
        ('id,x\n"a\nb",1\nc,2\n\nd,?\ne,3\n', "line 6: '[?]'"),
        ('x,id\n1,a\n2,b\n3,"c\n4,d\n5,e\n', "line 4 opens a quote"),
        ("body weight\n12 kg\n500 g\n", "no column of plain numbers"),
        ("income\n1 234\n2 500\n", "no column of plain numbers"),
        (b"\x89HDF\r\n\x1a\n\0\0\0", "not text"),
    ],
)
def test_ambiguous_or_broken_files_get_a_message(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_workbooks_and_standard_input(tmp_path, monkeypatch):
    rows = pd.DataFrame({"id": ["a;", "b,", "NA", "d"], "x": VALUES})
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        rows.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        rows.to_excel(book, sheet_name="Old")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(rows.to_csv().encode("utf-16"))))
    for source in ("-", tmp_path / "a.xlsx"):
        table = read_table(source)
        assert table.frame({"id": "label", "x": "number"}).to_dict() == rows.to_dict()
    assert "not ['Old']" in table.notes[0]


def test_what_follows_the_first_lines_is_read_as_strictly(tmp_path, rng):
    values = rng.normal(size=3000) * 10.0 ** rng.integers(-20, 20, 3000)
    lines = ["id,x,late", *(f"a,{value}," for value in values)]
    assert read(tmp_path, "\n".join(lines))[0] == values.tolist()
    for last, message in [
        ("a,1.5", "line 3002 has 2 cell"),
        ("a,1.5 m,", "line 3002: '1.5 m'"),
        ("a,1.5,2", "numeric columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(tmp_path, "\n".join([*lines, last]))
    whole = np.arange(3000).astype(str)
    assert read(tmp_path, "\n".join(["a;x", *("a;" + whole), "a;1,5"]))[0][-1] == 1.5
