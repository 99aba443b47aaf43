import pytest

from spine_models.cervical.kind import CERVICAL


@pytest.fixture(scope="session")
def model():
    return CERVICAL.load(CERVICAL.folder(), "cpu")
