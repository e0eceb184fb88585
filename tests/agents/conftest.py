from contextlib import ExitStack, nullcontext
from functools import cache

import pytest

from hetero_agents import training
from hetero_tsc import Pool


@pytest.fixture(scope="module", autouse=True)
def shared_workers():
    """Trainings in this process share their workers, since each takes seconds to load torch."""
    with ExitStack() as pools, pytest.MonkeyPatch.context() as patch:
        kept = cache(lambda size: nullcontext(pools.enter_context(Pool(size))))
        patch.setattr(training, "Pool", kept)
        yield
