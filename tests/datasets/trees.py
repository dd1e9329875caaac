"""Folders and archives made from lists of paths."""

import io
import tarfile
import zipfile

from birds.datasets.layouts.layout import LayoutOptions
from birds.datasets.layouts.reader import open_layout


def make_tree(root, files):
    """`files` maps paths to their text or bytes. A layout never decodes a file named `.jpg`."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def pictures(*paths):
    return dict.fromkeys(paths, b"")


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in files.items():
            info = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def layout_of(path, **options):
    with open_layout(path, LayoutOptions(**options)) as layout:
        return layout


def meanings(layout):
    """Each file's `label/split`, with `-` for none."""
    return {file.source: f"{file.label or '-'}/{file.split or '-'}" for file in layout.files}
