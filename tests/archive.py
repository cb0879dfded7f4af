"""Old run folders as a group might have them, written by the mock VASP. Their energies are not DFT."""

import json
import os
import subprocess
from dataclasses import replace

import numpy as np
from mock_vasp import COMMAND, make_library
from scipy.spatial.transform import Rotation

from catsieve.engines.vasp.config import VaspConfig
from catsieve.records import Attempt, Job, Structure


def old_run(folder, recipe, *faults, **tags):
    """Plain VASP on a recipe's first stage, with no trace of catsieve."""
    folder.mkdir(parents=True, exist_ok=True)
    engine = VaspConfig(kind="vasp", tags=tags, potcar_library=make_library(folder / ".library")).build()
    engine.write(folder, Attempt("old", Job("old"), recipe, {}, {}))
    environment = os.environ | {"MOCK_VASP_FAULTS": json.dumps(faults)}
    subprocess.run(COMMAND, cwd=folder, env=environment, capture_output=True, check=False)
    for path in folder.glob("*.json"):
        path.unlink()
    return folder


def disguised(recipe, seed):
    """The same cluster, turned, wrapped across the cell's corner and with its atoms shuffled."""
    rng, old = np.random.default_rng(seed), recipe.structure
    order = rng.permutation(len(old.numbers))
    turned_A = Rotation.random(random_state=seed).apply(old.positions_A - old.positions_A.mean(axis=0))
    structure = Structure(old.numbers[order], turned_A[order] % old.cell_A[0, 0], old.cell_A, old.fixed[order])
    stages = tuple(replace(stage, moments_muB=stage.moments_muB[order]) for stage in recipe.stages)
    return replace(recipe, structure=structure, stages=stages)
