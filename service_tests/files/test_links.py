import pytest

from kinrec.data.changes import UNDATED, Kind
from kinrec.errors import InvalidInput
from kinrec.files.links import read_links
from kinrec.files.options import ReadOptions


@pytest.mark.parametrize(
    ("text", "count"),
    [("target,source\nb,a\n", 1), ("from,to,weight\na,b,3\n", 3), ("1\t2\t4\n", 4)],
)
def test_links_are_counts(tmp_path, rows_of, text, count):
    (tmp_path / "links").write_text(text)
    ends = ("a", "b") if "," in text else ("1", "2")
    changes = read_links(str(tmp_path / "links"), ReadOptions()).changes
    assert rows_of(changes) == [(*ends, count, UNDATED, Kind.COUNT)]


@pytest.mark.parametrize(
    ("text", "message"),
    [("source,target\n,b\n", "the source is empty"), ("source,target,n\na,b,3\n", "count=3")],
)
def test_faults_are_named(tmp_path, text, message):
    (tmp_path / "links").write_text(text)
    with pytest.raises(InvalidInput, match=message):
        read_links(str(tmp_path / "links"), ReadOptions())


def test_real_links_need_no_options(test_data, rows_of):
    assert read_links(str(test_data / "cora/links.csv"), ReadOptions()).accepted == 5429
    journals = read_links(str(test_data / "stat-journals/links.csv"), ReadOptions())
    assert rows_of(journals.changes)[0] == ("AmS", "AmS", 43, UNDATED, Kind.COUNT)
