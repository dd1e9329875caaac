"""Unpacking zip and tar archives. Members get numbers for names, so no path in one can escape."""

import lzma
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO, cast

from birds.core.errors import RequestError, UnfinishedError
from birds.core.images import MAX_BYTES
from birds.core.parallel import progress
from birds.datasets.listing import MAX_DEPTH, Listing, as_text, is_clutter

MAX_PATH_LENGTH = 1024
MAX_EXPANSION = 200
ANY_EXPANSION_UP_TO = 500_000_000
ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))$", re.I)
SHARD = re.compile(r"(.*[-_ /])?\d{4,}\.tar", re.I)

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, UnicodeError)
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    open: Callable[[], IO[bytes] | None] | None  # None for a link or a device.
    same_as: str = ""  # A hard link is how tar stores a second name for an earlier member.


def is_archive(path: Path) -> bool:
    return bool(ARCHIVE_SUFFIX.search(path.name)) or tarfile.is_tarfile(path) or _is_zip(path)


class Unpacker:
    """Unpacks archives of `packed` bytes in all into `scratch`, within one allowance."""

    def __init__(self, scratch: Path, packed: int) -> None:
        self._scratch = scratch
        self._allowance = max(ANY_EXPANSION_UP_TO, MAX_EXPANSION * packed)
        self._numbers = count()
        self._unpacked: dict[tuple[str, str], Path] = {}

    def unpack(self, archive: Path, name: str, listing: Listing, prefix: str = "") -> None:
        """Add the members to `listing`, below `prefix`. `name` is the archive's, for messages."""
        members = _zip_members(archive, name) if _is_zip(archive) else _tar_members(archive)
        try:
            for member in progress(members, "Unpacking"):
                self._spend(member.size, name)
                self._take(member, listing, prefix)
                listing.check_size(name)
        except NotImplementedError as error:
            raise RequestError(f"{name}: {error}. Unpack it, and name the folder.") from error
        except (*_DAMAGE, OSError) as error:
            if getattr(error, "errno", None):  # The disk's trouble, not the archive's.
                raise
            raise RequestError(
                f"{name} is damaged or incomplete, or no zip or tar archive. Fetch it again."
            ) from error

    def _spend(self, size: int, name: str) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise RequestError(
                f"{name} unpacks to more than {MAX_EXPANSION} times its size, which photos do "
                "not. If you trust it, unpack it yourself and name the folder."
            )
        if size > shutil.disk_usage(self._scratch).free:
            raise UnfinishedError(
                f"There is no room in {self._scratch.parent} to unpack {name}. Set TMPDIR to a "
                "folder on a larger disk, or unpack it yourself and name the folder."
            )

    def _take(self, member: _Member, listing: Listing, prefix: str) -> None:
        parts = [part for part in re.split(r"[/\\]", as_text(member.name)) if part not in ("", ".")]
        source = prefix + "/".join(parts)
        if ".." in parts or any(re.match(r"[A-Za-z]:$", part) for part in parts):
            listing.skipped[source] = "its path leaves the archive"
        elif not parts or any(map(is_clutter, parts)):
            pass
        elif len(parts) > MAX_DEPTH or len(source) > MAX_PATH_LENGTH:
            limit = f"{MAX_DEPTH} nested folders or {MAX_PATH_LENGTH} characters"
            listing.skipped[source[:MAX_PATH_LENGTH]] = f"its path is past the limit of {limit}"
        elif member.size > MAX_BYTES and not ARCHIVE_SUFFIX.search(source):
            listing.skipped[source] = f"past the limit of {MAX_BYTES // 10**6} MB"
        elif member.open and (content := member.open()):
            path = self._scratch / str(next(self._numbers))
            with content, path.open("wb") as file:
                shutil.copyfileobj(content, file)
            self._unpacked[prefix, member.name] = path
            listing.add(source, path)
        elif earlier := self._unpacked.get((prefix, member.same_as)):
            listing.add(source, earlier)
        else:
            listing.skipped[source] = "a link or device, not a regular file"


def _is_zip(path: Path) -> bool:
    """By its start, because `zipfile.is_zipfile` also says yes to a tar that ends with a zip."""
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def _zip_members(path: Path, name: str) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            if info.flag_bits & _ENCRYPTED:
                raise RequestError(f"{name} needs a password. Unpack it, and name the folder.")
            if not info.filename.endswith(("/", "\\")):
                link = stat.S_ISLNK(info.external_attr >> 16)
                opener = None if link else partial(archive.open, info)
                yield _Member(_zip_name(info), info.file_size, opener)


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS and Unix tools store UTF-8 names without setting the flag that says so."""
    if info.flag_bits & _UTF8_NAME or info.create_system == 0:  # 0 is MS-DOS and Windows.
        return info.filename
    return info.orig_filename.encode("cp437").decode(errors="surrogateescape")


def _tar_members(path: Path) -> Iterator[_Member]:
    with tarfile.open(path, encoding="utf-8") as archive:
        for info in archive:
            if not info.isdir():
                opener = partial(archive.extractfile, info) if info.isfile() else None
                yield _Member(info.name, info.size, opener, info.linkname if info.islnk() else "")
        _check_end(archive)


def _check_end(archive: tarfile.TarFile) -> None:
    """tarfile takes a cut or damaged header for the end. The real end is zeros only."""
    file = cast(IO[bytes], archive.fileobj)
    if file.tell() < archive.offset + tarfile.BLOCKSIZE or file.read(2**20).strip(b"\0"):
        raise tarfile.ReadError("no end of archive")
