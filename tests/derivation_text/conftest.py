import mpmath
import pytest


@pytest.fixture
def high_precision():
    with mpmath.workdps(30):
        yield
