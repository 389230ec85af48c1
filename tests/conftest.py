import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from gnbias.base.errors import ModelUnavailableError
from gnbias.data.reading import read_dataset
from gnbias.review.database import Database
from gnbias.workflows.loading import load_for_review
from tests.support import AMBIGUOUS, FIVE_IMAGES, skip_without, write_coco

pytest.register_assert_rewrite("tests.release.support")

# The tests run in two processes, whose threads would otherwise fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The slow files go first, so that neither process is left waiting for one at the end."""
    slow = ("whole_loop", "tests/ui/", "tests/workflows/", "tests/hosting/", "tests/evaluation/")
    items.sort(key=lambda item: [name not in item.nodeid for name in slow])


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GNBIAS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("GNBIAS_TEST_DATA")
    if not (folder and Path(folder, "coco-sample").is_dir()):
        skip_without("real COCO data: set GNBIAS_TEST_DATA to a folder that holds coco-sample")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def coco_sample(real_data):
    return read_dataset(real_data / "coco-sample")


@pytest.fixture(scope="session")
def _java():
    if not shutil.which("java"):
        skip_without("Java")


@pytest.fixture(scope="session")
def pipeline():
    from gnbias.models.folder import ModelFolder
    from gnbias.models.pipeline import Pipeline

    folder = ModelFolder()
    try:
        return Pipeline(folder)
    except ModelUnavailableError as error:
        if "Hugging Face hub" not in str(error):
            raise
        skip_without(f"the hub's models: {error}")


@pytest.fixture(scope="session")
def small_encoder():
    from gnbias.models.encoder import Encoder
    from gnbias.training.recipe import read_recipe

    try:
        return Encoder(read_recipe("smoke").captioner.encoder)
    except ModelUnavailableError as error:
        skip_without(f"the hub's models: {error}")


@pytest.fixture
def tiny_coco(tmp_path):
    return write_coco(tmp_path / "coco", FIVE_IMAGES)


@pytest.fixture
def database(tmp_path, tiny_coco):
    with closing(Database(tmp_path / "review.sqlite")) as database:
        load_for_review(database, read_dataset(tiny_coco), {"reasons": AMBIGUOUS})
        yield database
