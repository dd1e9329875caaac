import stat
import tarfile
import tempfile
import zipfile

import pytest

from birds.core.errors import RequestError
from birds.datasets.layouts import archives
from birds.datasets.layouts.reader import open_layout
from tests.datasets.trees import layout_of, make_tree, meanings, tarred, zipped

FILES = {"pets/train/kätzchen/1.jpg?w=9": b"one", "pets/test/dog/2.jpg": b"two"}
WANTED = dict(zip(FILES, ("kätzchen/train", "dog/test"), strict=True))
CLUTTER = {"__MACOSX/pets/._1.jpg": b"x", "pets/.DS_Store": b"x"}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def archive(tmp_path, content, name="a.zip"):
    return make_tree(tmp_path, {name: content}) / name


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ZIP", zipped(FILES | CLUTTER)),
        ("windows.zip", zipped({name.replace("/", "\\"): data for name, data in FILES.items()})),
        ("a.tar", tarred(FILES | CLUTTER, "w")),
        ("a.tgz", tarred({f"./{name}": data for name, data in FILES.items()})),
        ("a.tar.xz", tarred(FILES, "w:xz")),
        ("download", tarred(FILES, "w:bz2")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_archive_reads_like_its_folder(tmp_path, scratch, name, content):
    with open_layout(archive(tmp_path, content, name)) as layout:
        assert meanings(layout) == WANTED and not layout.skipped
        assert {file.source: file.path.read_bytes() for file in layout.files} == FILES
    assert not any(scratch.iterdir())


def test_names_that_macos_stored_without_the_utf8_flag(tmp_path):
    info = zipfile.ZipInfo("kXXtzchen/1.jpg")
    info.create_system = 3
    content = zipped({info: b""}).replace(b"XX", "ä".encode())
    assert meanings(layout_of(archive(tmp_path, content))) == {"kätzchen/1.jpg": "kätzchen/-"}


def test_archives_inside_an_archive(tmp_path):
    inner = {
        "train.zip": zipped({"train/cat.1.jpg": b"", "train/dog.1.jpg": b""}),
        "test1.zip": zipped({"test1/1.jpg": b""}),
    }
    found = meanings(layout_of(archive(tmp_path, zipped(inner))))
    assert sorted(found.values()) == ["-/test", "cat/train", "dog/train"]


def test_an_archive_for_each_class(tmp_path):
    files = {f"in/{label}.tar": tarred({"1.jpg": b""}) for label in ("cat", "dog")}
    found = meanings(layout_of(make_tree(tmp_path, files) / "in"))
    assert found == {"cat/1.jpg": "cat/-", "dog/1.jpg": "dog/-"}


def test_shards_of_a_webdataset_are_no_classes(tmp_path):
    files = {
        f"in/pets-{shard:06}.tar": tarred({f"{shard}.jpg": b"", f"{shard}.cls": label})
        for shard, label in enumerate((b"7", b"3"))
    }
    layout = layout_of(make_tree(tmp_path, files) / "in")
    assert list(meanings(layout).values()) == ["7/-", "3/-"] and not layout.skipped


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_no_member_lands_outside(tmp_path, pack):
    hostile = ["../../up.jpg", "cat/../../../up.jpg", "..\\up.jpg", "C:\\up.jpg"]
    files = dict.fromkeys([*hostile, f"{tmp_path}/absolute.jpg", "cat/1.jpg"], b"")
    with open_layout(archive(tmp_path, pack(files))) as layout:
        assert set(layout.skipped.values()) == {"its path leaves the archive"}
        assert all(file.path.is_relative_to(tmp_path / "scratch") for file in layout.files)
        assert not any(file.source.startswith("/") or ".." in file.source for file in layout.files)
        assert not list(tmp_path.rglob("*.jpg"))


def test_links_are_not_followed(tmp_path):
    (tmp_path / "secret").write_text("secret")

    def link(name, kind, target):
        info = tarfile.TarInfo(name)
        info.type, info.linkname = kind, str(target)
        return {info: b""}

    files = {"cat/1.jpg": b"one"} | link("cat/2.jpg", tarfile.LNKTYPE, "cat/1.jpg")
    files |= link("cat/3.jpg", tarfile.SYMTYPE, tmp_path / "secret")
    files |= link("cat/4.jpg", tarfile.LNKTYPE, tmp_path / "secret")
    with open_layout(archive(tmp_path, tarred(files), "a.tgz")) as layout:
        assert [file.path.read_bytes() for file in layout.files] == [b"one", b"one"]
        assert list(layout.skipped) == ["cat/3.jpg", "cat/4.jpg"]
    info = zipfile.ZipInfo("cat/3.jpg")
    info.external_attr = stat.S_IFLNK << 16
    content = zipped({"cat/1.jpg": b"", info: str(tmp_path / "secret")})
    assert list(layout_of(archive(tmp_path, content)).skipped) == ["cat/3.jpg"]


def test_a_table_inside_reaches_nothing_outside(tmp_path):
    make_tree(tmp_path, {"private.jpg": b""})
    table = f"path,label\n1.jpg,cat\n{tmp_path}/private.jpg,cat\n../../private.jpg,cat\n"
    layout = layout_of(archive(tmp_path, zipped({"1.jpg": b"", "labels.csv": table})))
    assert meanings(layout) == {"1.jpg": "cat/-"} and len(layout.skipped) == 2


def test_endless_paths_are_skipped(tmp_path):
    files = dict.fromkeys(["cat/1.jpg", "a/" * 70 + "1.jpg", "b" * 60_000 + ".jpg"], b"")
    layout = layout_of(archive(tmp_path, zipped(files)))
    assert meanings(layout) == {"cat/1.jpg": "cat/-"} and len(layout.skipped) == 2


def test_a_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "ANY_EXPANSION_UP_TO", 1000)
    with pytest.raises(RequestError, match="more than 200 times its size"):
        layout_of(archive(tmp_path, zipped({"cat/1.jpg": bytes(5_000_000)})))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.zip", zipped(FILES)[:-40]),
        ("a.tgz", tarred(FILES)[:-40]),
        ("a.tar", tarred(FILES, "w")[:2100]),
        ("a.zip", b"<html>Please sign in</html>"),
    ],
    ids=["zip", "tgz", "tar", "web page"],
)
def test_a_broken_download_gets_a_message(tmp_path, name, content):
    with pytest.raises(RequestError, match="damaged or incomplete"):
        layout_of(archive(tmp_path, content, name))
