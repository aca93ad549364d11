import numpy as np
import pytest

from kde_tracker.errors import InputError
from kde_tracker.io.tables import open_table, write_table


def read(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with open_table(path, ["file"]) as table:
        return table.read(["a", "b"], ["file"])


@pytest.mark.parametrize("content", [
    "file,a,b\nx,1.5,-2\ny,3,\n", "\ufefffile,a,b\r\nx,1.5,-2\r\ny,3,", "file,a,b\rx,1.5,-2\ry,3\r",
    "sep=;\nfile;a;b\nx;1,5;-2\ny;3;NA\n", "b\tfile\ta\n-2\tx\t1,500\n\ty\t3\n",
    'A title,,\nfile,,\n\n File , A , B ,\n,,\n x , 1.5 , "\N{MINUS SIGN}2",\n# a note\nfile,a,b,\ny,3e0,,\n  \n'])
def test_every_way_of_saving_gives_the_same_cells(tmp_path, content):
    cells = read(tmp_path, content)
    np.testing.assert_array_equal(cells.numbers, [[1.5, -2], [3, np.nan]])
    assert cells.texts == [["x"], ["y"]]


@pytest.mark.parametrize("content, cause", [
    ("", "no header"), ("name,a,b\nx,1,2", "no header"), ("file,a\nx,1", "no column 'b'"),
    ("file,a,b,a\nx,1,2,3", "2 columns named 'a'"), ("file,a,b\n\nx,1,5,2", "line 3, has 4 cells"),
    ("file,a,b\nx,1,2 px", "line 2, column 'b'"), ('file,a,b\nx,"1,234",2', "thousands"),
    ("file;a;b\nx;1,234;2\ny;1.5;2", "thousands"), ("file,a,b".encode("utf-16"), "UTF-8"),
    ("file,a,b\n" + "1" * (1 << 21), "longer than")], ids=lambda value: str(value)[:20])
def test_a_doubtful_table_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


def test_written_text_stays_text_and_reads_back(tmp_path):
    names = ["=1+1.png", 'a,"b".png', "-é.png"]
    write_table(tmp_path / "out.csv", ["file", "a", "b"], [[name, -1.25, np.nan] for name in names])
    content = (tmp_path / "out.csv").read_bytes()
    assert b"\n'=1+1.png,-1.25,\n" in content
    assert read(tmp_path, content).texts == [[name] for name in names]
