import gc
import os

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests already use every core

import hetero_tsc
from helpers import cli, netgenerate
from hetero_tsc.simulation import is_free
from town import saved, town


@pytest.fixture(autouse=True)
def free_libsumo():
    """An env that a test left open would push the next test's into a worker."""
    yield
    if not is_free():
        gc.collect()


@pytest.fixture(scope="session")
def grid():
    return hetero_tsc.load_scenario("grid:3x3")


@pytest.fixture(scope="session")
def crossroads(tmp_path_factory):
    """One light, A0, with one-lane arms of 200 m: top0A0 leads in, A0top0 out, and so on."""
    return netgenerate(
        tmp_path_factory.mktemp("crossroads") / "crossroads.net.xml",
        *("--grid", "--grid.number", 1, "--grid.attach-length", 200),
        *("--tls.set", "A0", "--no-turnarounds"),
    )


@pytest.fixture(scope="session")
def with_crossings(tmp_path_factory):
    """The same with two lanes each way, sidewalks and crossings."""
    return netgenerate(
        tmp_path_factory.mktemp("crossings") / "crossings.net.xml",
        *("--grid", "--grid.number", 1, "--grid.attach-length", 100, "-L", 2),
        *("--tls.set", "A0", "--no-turnarounds", "--sidewalks.guess", "--crossings.guess"),
    )


@pytest.fixture(scope="session")
def town_file(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("map") / "town.osm", town())


@pytest.fixture(scope="session")
def imported(town_file):
    folder = town_file.parent / "out"
    return folder, cli("import", town_file, "--out", folder)
