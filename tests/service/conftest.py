import pytest

from tests.service.rig import Rig


@pytest.fixture
def rig(kafka, topic, tmp_path):
    return Rig(kafka, topic(), tmp_path)
