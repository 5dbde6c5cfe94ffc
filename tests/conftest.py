import pytest

from tailcert.numerics.balls import use_precision


@pytest.fixture(autouse=True)
def working_precision():
    with use_precision():
        yield


def pytest_addoption(parser):
    parser.addoption(
        "--update-snapshots", action="store_true", help="rewrite the files in tests/derivation_text/snapshots"
    )
