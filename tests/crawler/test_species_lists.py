import pytest

from birds.core.errors import RequestError
from birds.crawler.sources.base import queries
from birds.datasets.species_lists import Subject, read_species


def names(wanted):
    return [subject.name for subject in read_species(wanted)]


def test_counts_and_names():
    assert names(3) == names(["3"]) == ["amsel", "blaumeise", "buchfink"]
    assert names(["turdus_MERULA, Great Tit", "amsel", " red  car"]) == [
        "amsel",
        "kohlmeise",
        "red car",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "My birds:\r\n-----\r\nAmsel\r\n\r\n# later\r\nSitta europaea,\r\n",
        "\ufeffAmsel, Sitta europaea",
        "Birds of my garden\n\nSPECIES;Notes\nAmsel;often\n;\nSitta europaea;\n",
        "scientific_name\tcommon name\nTurdus merula\t\nSitta europaea\tNuthatch\n",
    ],
)
def test_files_as_people_write_them(tmp_path, text):
    (tmp_path / "list").write_text(text, encoding="utf-8", newline="")
    assert names(str(tmp_path / "list")) == ["amsel", "Sitta europaea"]


def test_a_file_can_name_the_class_and_the_query(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text("name,scientific,query\nmerle,Turdus merula,\nstar,,starry night sky\n")
    merle, star = read_species(path)
    assert (merle.name, merle.english) == ("merle", "Eurasian Blackbird")
    assert queries(merle) == ["Turdus merula", "Eurasian Blackbird bird", "Amsel Vogel"]
    assert star == Subject("star", query="starry night sky")


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ("Turdus merla", "Did you mean 'Turdus merula'"),
        ("amsle", "Did you mean"),
        (11, "has 10 species"),
        ("0", "from 1 to 10"),
        (" , ", "from 1 to"),
        ("missing.txt", "Cannot read missing.txt"),
        ("x" * 500, "past 200 characters"),
    ],
)
def test_doubtful_requests_are_refused(wanted, message):
    with pytest.raises(RequestError, match=message):
        read_species(wanted)


def test_relatives_are_not_taken_for_typing_errors():
    relatives = ["Corvus cornix", "Corvus corax", "Parus minor", "Common Redstart", "Pica hudsonia"]
    assert names(relatives) == relatives


def test_columns_without_a_header_are_ambiguous(tmp_path):
    (tmp_path / "list.csv").write_text("robin,Erithacus rubecula\nwren,Troglodytes troglodytes\n")
    with pytest.raises(RequestError, match="no header"):
        read_species(tmp_path / "list.csv")
