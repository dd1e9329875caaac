import pytest

import birds
from tests.curate.projects import fill
from tests.support import save


@pytest.fixture
def project(tmp_path):
    """Eight cats and eight dogs."""
    birds.import_images(tmp_path / "project", fill(tmp_path / "photos"))
    return tmp_path / "project"


@pytest.fixture
def add(project, tmp_path):
    """Imports more pictures, given by their paths."""

    def add(pictures):
        for path, pixels in pictures.items():
            save(tmp_path / "photos" / path, pixels)
        birds.import_images(project, tmp_path / "photos")

    return add
