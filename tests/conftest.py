from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def awkward():
    """The folder of small made-up inputs."""
    return Path(__file__).parent / "data"


@pytest.fixture
def real():
    """The folder of public data, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data" / "real"
    if not folder.is_dir():
        pytest.skip("the public data sets are not here")
    return folder


@pytest.fixture(params=["numpy", "cpu"])
def backend(request):
    from somcli.backends import open_backend

    return open_backend(request.param)
