import pytest

from tests.support.rig import Rig


@pytest.fixture
def rig(kafka, topic, tmp_path):
    return Rig(kafka, topic(), tmp_path)
