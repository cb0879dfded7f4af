"""docs/tutorial.md word for word, with real GPAW and real SLURM, and what it says will come of it."""

import re
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest
from stub_cluster.fixtures import login, slurm  # noqa: F401

import catsieve

PAGE = Path(__file__).parents[1] / "docs/tutorial.md"


def test_from_the_settings_to_a_figure_and_on_to_a_cluster(tmp_path, need, slurm):  # noqa: F811
    need(find_spec("gpaw") or shutil.which("gpaw"), "GPAW")
    printed = ""
    for block in re.findall(r"^```sh\n(.*?)^```", PAGE.read_text("utf-8"), re.MULTILINE | re.DOTALL):
        ran = subprocess.run(["bash", "-euc", block], cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert ran.returncode == 0, f"{block}\n{ran.stdout}\n{ran.stderr}"
        printed += ran.stdout
    assert "10 candidates in 2 groups" in printed

    folder = tmp_path / "cupd"
    summary = catsieve.status(folder)
    groups = {group.group: group for group in summary.groups}
    assert {name: group.state for name, group in groups.items()} == dict.fromkeys(
        ["Cu5Pd1 H", "Cu1Pd5 H", "Pd6 H"], "settled"
    )
    assert "H bridging two Cu" in groups["Cu5Pd1 H"].description
    assert (summary.failed, summary.caveat) == (0, "")
    assert slurm.jobs and all("_Pd6_" in str(job.folder) for job in slurm.jobs)

    assert (folder / "figures/adsorption.pdf").read_bytes().startswith(b"%PDF")
    drawn_eV = pd.read_csv(folder / "figures/adsorption.csv", index_col="group").adsorption_eV
    total_eV = {row.key: row.energy_eV for row in catsieve.results(folder)}
    by_hand_eV = total_eV[groups["Pd6 H"].key] - total_eV["oct6-2-0_Pd6_000000"] - total_eV["gas_H2"] / 2
    assert set(drawn_eV.index) == set(groups)
    assert drawn_eV["Pd6 H"] == pytest.approx(by_hand_eV)
