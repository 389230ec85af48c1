import gc
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from gnbias.base.errors import ModelUnavailableError
from gnbias.data.captions.reading import read_dataset
from gnbias.review.database import Database
from gnbias.review.loading import load_for_review
from tests.support import AMBIGUOUS, FIVE_IMAGES, new_cache, skip_without, write_coco

pytest.register_assert_rewrite("tests.release.support")

# The tests run in two processes, whose threads would otherwise fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["GNBIAS_COCO_URL"] = "off"  # a test that needs COCO's server starts a stand-in

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


# `make quick` leaves out the tests that load a model, or start a browser, the app or Java.
SLOW_FIXTURES = {"pipeline", "small_encoder", "browser", "_java"}
SLOW_FILES = (
    "tests/evaluation/test_evaluate.py",
    "tests/hosting/test_redeployment.py",
    "tests/hosting/test_space.py",
    "tests/hosting/test_zero_gpu.py",
    "tests/models/test_cuda_check.py",
    "tests/models/test_int8.py",
    "tests/release/test_app.py",
    "tests/release/test_models.py",
    "tests/ui/",
    "tests/models/test_captioners.py",
)


def pytest_ignore_collect(collection_path, config):
    """Merely to import the slow files takes seconds."""
    name = Path(os.path.relpath(collection_path, config.rootpath)).as_posix()
    return True if config.option.markexpr == "not slow" and name.startswith(SLOW_FILES) else None


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through all of torch and pandas


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames) or item.nodeid.startswith(SLOW_FILES):
            item.add_marker("slow")
    # The slow files go first, so that neither process is left waiting for one at the end.
    slow = (
        "whole_loop",
        "tests/ui/",
        "tests/training/",
        "tests/correction/",
        "tests/hosting/",
        "tests/evaluation/",
    )
    items.sort(key=lambda item: [name not in item.nodeid for name in slow])


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # pytest-xdist gives each process a folder in the run's own, which they can share.
        base = tmp_path_factory.getbasetemp()
        shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "int8"
        patch.setenv("GNBIAS_TEST_INT8", os.environ.get("GNBIAS_TEST_INT8") or str(shared))
        patch.setenv("GNBIAS_CACHE", new_cache(tmp_path_factory.mktemp("cache")))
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
    """Loads the shipped models. Called with a picture, it gives that one's captions."""
    from gnbias.correction.comparison import compare, warm_up
    from gnbias.data.pictures.picture import Picture
    from gnbias.data.sample import Sample

    try:
        warm_up(None)
    except ModelUnavailableError as error:
        if "Hugging Face hub" not in str(error):
            raise
        skip_without(f"the hub's models: {error}")

    def captions(image, share_boxes=None, **options):
        return next(compare([Sample("", Picture.of(image), (), share_boxes)], **options))

    return captions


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


@pytest.fixture(scope="session")
def _migrated(tmp_path_factory):
    path = tmp_path_factory.mktemp("migrated") / "review.sqlite"
    Database(path).close()
    return path


@pytest.fixture
def database(tmp_path, tiny_coco, _migrated):
    shutil.copy(_migrated, tmp_path)
    with closing(Database(tmp_path / "review.sqlite")) as database:
        load_for_review(database, read_dataset(tiny_coco), {"reasons": AMBIGUOUS})
        yield database
