import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from birds.core.errors import RequestError
from birds.core.tables import group_tie, read_table, write_table

COLUMNS = {"url": ("link",), "label": ("species",), "group": ()}


def read(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    rows = read_table(tmp_path / "t.csv", COLUMNS, required=("url", "label"))
    return [tuple(row.cells.values()) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        'url,label\n"a,1",Möwe\nb,tit\n',
        "\ufeffsep=;\r\nURL;Label;\r\na,1;Möwe;\r\n;;\r\nb;tit;\r\n",
        "My list, 2024\n\nSpecies\tnote\tLink\nMöwe\t\ta,1\ntit\tsmall\tb",
        " url | label \r a,1 | Möwe \r url | label \r b | tit \r",
        "```\n|url|label|\n|---|---|\n|a,1|Möwe\0|\n|b|\u200btit|\n```\n",
        'url, label, group\n"a,1", "Möwe"\nb, tit\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == [("a,1", "Möwe", ""), ("b", "tit", "")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,tit\n", "no header row naming 'url' and 'label'"),
        ("", "no header row"),
        ("url,label,Label\na,b,c\n", "two columns named 'label'"),
        ("url,label\n\na,1,tit\n", "line 3 has more cells"),
        ('url,label\na,"tit\nb,jay\n', "line 2: .* quotation marks"),
        ("url,label\na,Möwe\n".encode("cp1252"), "Save it as 'CSV UTF-8'"),
        ("url\tlabel\n".encode("utf-16"), "Save it as 'CSV UTF-8'"),
    ],
)
def test_a_doubtful_table_gets_a_message(tmp_path, content, message):
    with pytest.raises(RequestError, match=message):
        read(tmp_path, content)


def test_spellings_of_a_group_are_one_tie_and_no_value_is_none():
    assert len({group_tie(cell) for cell in ("12", "12.0", "12,0", "\uff11\uff12")}) == 1
    assert group_tie("Site A") == group_tie("site_a") != group_tie("site b")
    assert {group_tie(cell) for cell in ("", "NA", "n/a", "NaN", "#REF!", "-")} == {""}


@given(st.text("a=+-@',;\"\n é", min_size=1).filter(lambda text: text == text.strip()))
def test_written_text_reads_back_and_is_no_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_table(path, ("url", "label"), [(text, "x")])
    with path.open(encoding="utf-8", newline="") as file:
        assert next(csv.DictReader(file))["url"][0] not in "=+-@"
    assert read_table(path, COLUMNS, required=["url"])[0].cells["url"] == text
