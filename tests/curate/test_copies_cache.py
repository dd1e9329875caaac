"""The detector's result does not depend on order, on what was cached, or on who did the work."""

import itertools
from random import Random

import numpy as np
import pytest
from PIL import Image

from benchmarks import edits
from birds.core import workers
from birds.core.cache import Cache
from birds.core.files import content_hash
from birds.curate.copies import index, shelves
from birds.curate.copies.detector import find_copies
from tests.support import encoded, picture


@pytest.fixture
def families(tmp_path):
    """For each of twelve pictures: its path, its mirror's and its crop's, by hash."""
    found = []
    for seed in range(12):
        source = Image.fromarray(picture(seed))
        versions = (source, edits.mirror(source, None), edits.crop(source, Random(seed)))
        files = {content_hash(data): data for data in (encoded(np.asarray(v)) for v in versions)}
        for key, data in files.items():
            (tmp_path / key).write_bytes(data)
        found.append({key: tmp_path / key for key in files})
    return found


@pytest.fixture
def paths(families):
    return {key: path for family in families for key, path in family.items()}


def true_groups(families, keys):
    present = [[key for key in family if key in keys] for family in families]
    return {key: min(family) for family in present for key in family}


def test_order_makes_no_difference(families, paths):
    copies = find_copies(paths)
    assert copies.group == true_groups(families, paths)
    assert find_copies(dict(reversed(paths.items()))) == copies


def test_nothing_to_search(tmp_path):
    assert find_copies({}, tmp_path / "cache").group == {}


@pytest.mark.parametrize("index_kept_from", [2, 4000])
def test_any_run_of_subsets_gives_the_true_groups(
    families, paths, tmp_path, monkeypatch, index_kept_from
):
    monkeypatch.setattr(shelves, "_WORTH_KEEPING", index_kept_from)
    random, keys = Random(0), list(paths)
    subsets = [keys[:-3], keys[:-1], keys, keys[1:], keys[::3], keys[2::3], keys]
    subsets += [random.sample(keys, random.randint(1, len(keys))) for _ in range(10)]
    for subset in subsets:
        copies = find_copies({key: paths[key] for key in subset}, tmp_path / "cache")
        assert copies.group == copies.scene == true_groups(families, subset)


def test_cached_pictures_are_not_read_again(families, paths, tmp_path):
    old = {key: path for family in families for key, path in list(family.items())[:2]}
    first = find_copies(old, tmp_path / "cache")
    for path in old.values():
        path.unlink()
    assert find_copies(old, tmp_path / "cache") == first
    assert find_copies(paths, tmp_path / "cache").group == true_groups(families, paths)


def test_a_file_that_was_missing_is_tried_again(families, tmp_path):
    key, path = next(iter(families[0].items()))
    hidden = path.rename(tmp_path / "hidden")
    assert list(find_copies(families[0], tmp_path / "cache").unreadable) == [key]
    hidden.rename(path)
    assert find_copies(families[0], tmp_path / "cache").group == true_groups(families, families[0])


def test_a_stop_before_any_write_changes_nothing(families, tmp_path, monkeypatch):
    paths = families[0] | families[1]
    whole, put = find_copies(paths), Cache.put
    for allowed in itertools.count():
        writes = iter(range(allowed))

        def put_or_stop(*arguments, writes=writes):
            if next(writes, None) is None:
                raise KeyboardInterrupt
            put(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(Cache, "put", put_or_stop)
            try:
                find_copies(paths, tmp_path / f"cache{allowed}")
                break
            except KeyboardInterrupt:
                pass
        assert find_copies(paths, tmp_path / f"cache{allowed}") == whole
    assert allowed > 5


def test_a_pair_called_different_is_parted_and_can_be_joined_again(families, tmp_path):
    family, cache = families[0], tmp_path / "cache"
    together = find_copies(family, cache)
    for one, other in itertools.permutations(family, 2):
        parted = find_copies(family, cache, apart=[(one, other), (one, "absent")])
        assert parted.group[one] != parted.group[other]
        assert len(set(parted.group.values())) == 2
    assert find_copies(family, cache).group == together.group


def test_a_large_index_finds_the_same_groups(families, paths, monkeypatch):
    monkeypatch.setattr(index, "_SHORTEST_WORD", index._LONGEST_WORD)
    assert find_copies(paths).group == true_groups(families, paths)


def test_the_number_of_cores_makes_no_difference(paths, monkeypatch):
    found = []
    for cores in (1, 5):
        monkeypatch.setattr("birds.curate.copies.candidates.cpu_count", lambda cores=cores: cores)
        found.append(find_copies(paths))
    assert found[0] == found[1]


def test_helpers_give_the_same_result(paths, monkeypatch):
    alone = find_copies(paths)
    monkeypatch.setattr(workers, "_ITEMS_PER_HELPER", 1)
    monkeypatch.setattr(workers, "cpu_count", lambda: 3)
    assert find_copies(paths) == alone


def test_more_pictures_than_the_index_has_room_for_bring_a_warning(paths, monkeypatch, caplog):
    find_copies(paths)
    assert not caplog.messages
    monkeypatch.setattr("birds.curate.copies.detector._ROOMY_UP_TO", len(paths) - 1)
    find_copies(paths)
    assert f"Past {len(paths) - 1} pictures" in caplog.text
