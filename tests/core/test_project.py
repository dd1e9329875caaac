import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pathvalidate import is_valid_filename

from birds import RequestError
from birds.core.files import atomic_folder, recover_folder
from birds.core.names import folder_names
from birds.core.project import open_project
from birds.datasets.species import known_aliases
from tests.support import birds_json


def test_names_of_one_species_meet_in_one_class(tmp_path):
    with open_project(tmp_path, create=True) as project:
        names = ("amsel", "Turdus_merula", "EURASIAN BLACKBIRD", "star")
        ids = [project.catalog.class_id(name, known_aliases(name)) for name in names]
    assert ids == [1, 1, 1, 2]


@given(
    st.sets(st.text(max_size=5) | st.sampled_from(["a/b", "a:b", "CON", "..", "A_b", "x" * 300]))
)
def test_class_folders_are_legal_and_distinct_everywhere(names):
    folders = list(folder_names(names).values())
    assert len({folder.casefold() for folder in folders}) == len(names)
    assert all(is_valid_filename(folder) and not folder.startswith(".") for folder in folders)


def test_a_folder_with_the_users_own_dataset_is_never_claimed(tmp_path):
    (tmp_path / "dataset").mkdir()
    with pytest.raises(RequestError, match="overwrite"), open_project(tmp_path, create=True):
        pass


def test_a_newer_catalog_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "catalog.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(RequestError, match="newer birds"), open_project(tmp_path):
        pass


def test_a_second_command_is_told_to_wait_but_status_answers(tmp_path):
    with open_project(tmp_path, create=True):
        assert "Another birds" in birds_json("build-dataset", "-p", tmp_path, exit_code=3)["error"]
        assert birds_json("status", "-p", tmp_path)["images"] == 0


def test_a_failed_or_killed_replacement_leaves_the_old_folder(tmp_path):
    folder = tmp_path / "dataset"
    (folder / "old").mkdir(parents=True)
    with pytest.raises(KeyError), atomic_folder(folder) as draft:
        (draft / "new").mkdir()
        raise KeyError
    folder.rename(tmp_path / ".dataset.previous")
    recover_folder(folder)
    assert [path.name for path in tmp_path.rglob("*")] == ["dataset", "old"]
