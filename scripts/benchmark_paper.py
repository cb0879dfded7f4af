"""The published cluster protocol on its authors' energies, and its cost beside fitting every grid point afresh.

    python scripts/benchmark_paper.py [FOLDER] [--fit-references] [--page PAGE.html]

Of 604 distinct single points, the protocol and the surrogate train on the same 422 (one split, seed 42). The cost of
one scikit-learn fit for each grid point is timed on 20 points of each grid and scaled up. For the tree models it is
over a hundred times catsieve's, which is why the study keeps its own boosting and tree cutting.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.ensemble import AdaBoostRegressor, ExtraTreesRegressor, RandomForestRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import scale
from sklearn.svm import SVR

from catsieve.studies.clusters.descriptors import descriptors
from catsieve.studies.clusters.grids.search import GRIDS, predict_grid
from catsieve.studies.clusters.protocol import VALIDATION, ClusterStudy, Errors
from catsieve.studies.paper import paper_protocol
from catsieve.studies.printing import show
from catsieve.systems.energy_tables import read_energy_table
from catsieve.tables import write_table

MODES = {"MO": "CO2-atop", "MOCM": "CO2-bridge", "MOCOM": "HCOO-bridge", "MOCMHnbond": "COOH-bridge", "MC": "COOH-atop"}
PEERS = (SVR, KernelRidge, RandomForestRegressor, ExtraTreesRegressor, AdaBoostRegressor)
MISLABELLED = "ico13_Ni13_0000000000000_CO2-bridge"  # it is formate, and 4 eV off
FOLD_ROWS = 281
SAMPLED_POINTS = 20


def write_references(folder: Path, path: Path) -> None:
    """The authors' pure clusters and H₂, which the data's README lists, as an energy table."""
    text = (folder / "README.md").read_text(encoding="utf-8").replace("−", "-")
    rows: list[list[object]] = [
        [" ".join([metal] * 13), MODES[name], 1, 2 if MODES[name].endswith("bridge") else None, float(energy)]
        for name, *energies in re.findall(r"\| `(\w+)` \| (-[\d.]+) \| (-[\d.]+) \|", text)
        for metal, energy in zip(("Ni", "Cu"), energies, strict=True)
    ]
    [half] = re.findall(r"½H₂ = (-[\d.]+)", text)
    write_table(
        path, ("arrangement", "mode", "A", "B", "energy_eV"), [*rows, ["H2", "gas", None, None, 2 * float(half)]]
    )


def without_mislabelled(study: ClusterStudy) -> None:
    [one] = [one for one in study.comparisons if (one.task, one.compositions) == (VALIDATION, "all")]
    sound = np.array([not key.startswith(MISLABELLED) for key in one.keys])
    for name, predicted_eV in (("protocol", one.protocol_eV), ("catsieve", one.surrogate_eV)):
        print(f"Without the mislabelled row, {name}: {Errors.of(one.true_eV[sound], predicted_eV[sound])}")


def beside_plain_fits(table: Path) -> None:
    """One fold of total energies. The plain search is timed on a sample of its points, and scaled to all."""
    given, rng = read_energy_table(table), np.random.default_rng(0)
    x, y = scale(np.column_stack(list(descriptors(given.system, given.keys).values()))), given.energies_eV
    train, test, _ = np.split(rng.permutation(len(y)), [FOLD_ROWS, FOLD_ROWS * 3 // 2])
    for (name, axes), peer in zip(GRIDS.items(), PEERS, strict=True):
        points, started = ParameterGrid({key: list(values) for key, values in axes.items()}), time.process_time()
        predict_grid(name, axes, x[train], y[train], x[test])
        ours, started = time.process_time() - started, time.process_time()
        for at in rng.choice(len(points), SAMPLED_POINTS, replace=False):
            peer(**points[at]).fit(x[train], y[train]).predict(x[test])
        plain = (time.process_time() - started) * len(points) / SAMPLED_POINTS
        print(f"{name:14} {len(points):4} points: {ours:5.2f} CPU-s; one scikit-learn fit each, about {plain:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("../shared/datasets/cuni13"))
    parser.add_argument("--fit-references", action="store_true", help="withhold the pure clusters and H2")
    parser.add_argument("--page", type=Path)
    arguments = parser.parse_args()
    table = arguments.folder / "single_points.csv"
    with tempfile.TemporaryDirectory() as scratch:
        write_references(arguments.folder, references := Path(scratch, "references.csv"))
        started = time.process_time()
        given = None if arguments.fit_references else references
        found = paper_protocol(table, arguments.folder / "relaxed.csv", given, workers=1)
    print(f"The whole protocol: {time.process_time() - started:.0f} CPU-s")
    show(found, table, arguments.page, as_json=False)
    assert isinstance(found.study, ClusterStudy)
    without_mislabelled(found.study)
    beside_plain_fits(table)


if __name__ == "__main__":
    main()
