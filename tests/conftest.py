import gc

import matplotlib
import numpy as np
import pytest

matplotlib.use("agg")
# With all these libraries loaded, a collection is slow, and compiling a graph sets off hundreds.
gc.set_threshold(300_000, 20, 20)


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)
