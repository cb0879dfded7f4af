import gzip

import pytest


@pytest.fixture(scope="session")
def runs(shared):
    return shared / "vasp-runs"


@pytest.fixture(scope="session")
def content(runs):
    """content("h2o-md/OUTCAR"): the bytes of a real output, decompressed."""

    def read(name):
        path = runs / name
        return path.read_bytes() if path.exists() else gzip.decompress((runs / f"{name}.gz").read_bytes())

    return read
