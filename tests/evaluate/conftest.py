import pytest

from tests.train.projects import trained_copy


@pytest.fixture
def trained(tmp_path_factory):
    return trained_copy(tmp_path_factory)
