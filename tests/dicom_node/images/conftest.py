import pytest

from dicom_node.images.sources import Sources
from tests.support.studies import write


@pytest.fixture
def sources(tmp_path):
    """Write the datasets and open them as a study's sources."""
    return lambda datasets: Sources(write(datasets, tmp_path))
