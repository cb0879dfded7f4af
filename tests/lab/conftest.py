import pytest

from catsieve.files import WORKFLOWS
from catsieve.lab.sheet import read_sheet


@pytest.fixture(scope="session")
def example():
    return read_sheet(WORKFLOWS / "lab" / "example.csv", "Rate")


@pytest.fixture
def saved(tmp_path):
    def save(*lines, name="sheet.csv"):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return save
