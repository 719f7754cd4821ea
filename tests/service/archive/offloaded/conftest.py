import pytest


@pytest.fixture
def offload(rig, command):
    def run(*options, to="archive"):
        return command("offload", "--input", rig.output, "--to", to, "--until-end", *options)

    return run


@pytest.fixture
def from_archive(command):
    return lambda *options, source="archive": command("restore", "--from", source, *options, kafka=False)
