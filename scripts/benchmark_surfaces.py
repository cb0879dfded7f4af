"""Surfaces: the cost of a plan, stated probabilities, the error bars of distributions, and descriptors on real DFT.

python scripts/benchmark_surfaces.py plan
python scripts/benchmark_surfaces.py distribution [--seeds 12] [--first-seed 0]
python scripts/benchmark_surfaces.py stopping [--seeds 3]
python scripts/benchmark_surfaces.py real structures.extxyz.gz
"""

import argparse
import gzip
import io
import resource
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any
from zlib import crc32

import numpy as np
from ase.calculators.emt import EMT
from ase.io import read

from catsieve.campaign.search import SearchConfig
from catsieve.records import Findings, Job, Outcome, Result, Seen, Structure
from catsieve.search.distribution import LEVELS, plan_distribution, samples
from catsieve.search.planner import plan
from catsieve.search.surrogate import Surrogate
from catsieve.systems.alloys.config import SurfacesConfig
from catsieve.systems.alloys.surfaces import surfaces as system_of
from catsieve.systems.alloys.system import AlloySystem

SETTINGS = {"engine": "table", "tags": {"name": "benchmark"}}
Model = Callable[[str], float]


def surfaces(**config: Any) -> AlloySystem:
    return system_of(SurfacesConfig(**config))


def findings_of(system: AlloySystem, energies_eV: Mapping[str, float]) -> Findings:
    labels = {
        key: Seen(Result(key, "done", SETTINGS, key=key, energy_eV=eV), Outcome("", key, system.candidate(key).group))
        for key, eV in energies_eV.items()
    }
    return Findings(labels, {}, {Job(key): seen for key, seen in labels.items()})


def emt(system: AlloySystem) -> Model:
    @cache
    def energy_eV(key: str) -> float:
        atoms = system.recipe(Job(key)).structure.to_atoms()
        atoms.calc = EMT()
        return atoms.get_potential_energy()

    return energy_eV


def rough(system: AlloySystem) -> Model:
    """Made up to break the regression: the best metal of a site decides, and the noise has Student's tails."""
    shape, strengths_eV = system.shape, np.array([0.9, -0.5, 0.2, 0.0, -0.7])

    @cache
    def energy_eV(key: str) -> float:
        one, rng = system.decode([key]), np.random.default_rng(crc32(key.encode()))
        site = [point for point in one.sites[0] if point >= 0]
        if not site:
            return rng.normal(0, 0.02)
        own_eV = np.concatenate([strengths_eV[one.metals[0]], np.zeros(len(shape.spectators))])[shape.atom_of]
        around_eV = own_eV[shape.neighbours[site].any(0)].mean()
        return 0.6 * own_eV[site].min() + 0.4 * own_eV[site].mean() - 0.6 * around_eV**2 + 0.05 * rng.standard_t(3)

    return energy_eV


def time_plans(_: argparse.Namespace) -> None:
    metals = ["Ag", "Cu", "Pd", "Pt", "Ni"]
    for name, layers in {"all 64 atoms": {}, "top layer, every composition": {"host": "Pt"}}.items():
        start_s = time.process_time()
        system = surfaces(metals=metals, size=(4, 4, 4), modes=["H", "OH"], **layers)
        count, rng = system.count(), np.random.default_rng(0)
        print(f"{name}: {count:.3g} candidates in {len(system.groups())} groups, {time.process_time() - start_s:.1f} s")
        groups, energy_eV = system.groups(), rough(system)
        keys = [rng.choice(system.random_sites(rng.choice(groups), 1, rng)[0]) for _ in range(200)]
        for results in (0, 200):
            findings = findings_of(system, {key: energy_eV(key) for key in keys[:results]})
            start_s = time.process_time()
            picks = plan(system, findings, [], 8, SearchConfig()).picks
            peak_MB = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"  {results} results: {len(picks)} picks in {time.process_time() - start_s:.1f} s, {peak_MB:.0f} MB")


def check_probabilities(arguments: argparse.Namespace) -> None:
    """Searches left to stop, on whole spaces of EMT single points (no DFT), with and without made-up roughness."""
    top, two = {"size": (3, 3, 3), "modes": ["bare", "O-hollow"]}, {"size": (2, 2, 4), "alloyed_layers": 2}
    spaces = [
        top | {"metals": ["Ag", "Pd"], "host": "Pd"},
        top | {"metals": ["Au", "Ni"], "host": "Ni", "facet": "fcc100", "modes": ["bare", "H"]},
        two | {"metals": ["Cu", "Pt"], "host": "Pt", "modes": ["bare", "O", "H"]},
        two | {"metals": ["Ag", "Cu"], "host": "Cu", "facet": "fcc110", "modes": ["bare", "O-bridge"]},
        {"metals": ["Au", "Cu", "Ni", "Pd"], "host": "Pd", "size": (2, 2, 3), "modes": ["bare", "O"]},
    ]
    for config in spaces:
        system = surfaces(reference_jobs="none", **config)
        smooth_eV, members = emt(system), defaultdict(list)
        for one in system.candidates():
            members[one.group].append(one.key)
        print(f"{'-'.join(config['metals'])}: {system.count()} candidates in {len(members)} groups")
        for scatter_eV in (0, 0.04):
            asked, right, stated = [], [], []
            for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
                rng, search, known = np.random.default_rng(seed), SearchConfig(seed=seed), {}
                true_eV = {
                    key: smooth_eV(key) + scatter_eV * rng.standard_t(4) for keys in members.values() for key in keys
                }
                while (planned := plan(system, findings_of(system, known), [], 8, search)).picks:
                    known |= {pick.job.key: true_eV[pick.job.key] for pick in planned.picks}
                for group, keys in members.items():
                    best_eV = min(known.get(key, np.inf) for key in keys)
                    right.append(best_eV <= min(map(true_eV.get, keys)) + search.tolerance_eV)
                    stated.append(planned.probability[group])
                asked.append(len(known))
            print(f"  scatter {scatter_eV} eV: stops at {asked}; {sum(right)} of {len(right)} right", end=", ")
            print(f"{np.mean(stated):.1%} stated", flush=True)


def every_site(system: AlloySystem, energy_eV: Model) -> np.ndarray:
    """Each adsorption energy, as often as its structure occurs; from 20,000 random sites if they cannot be listed."""
    if system.listable:
        often = {one.key: one.degeneracy for one in system.candidates()}
    else:
        arrangements = system.random_sites(system.groups()[0], 1250, np.random.default_rng(10**6))
        often = Counter(key for keys in arrangements for key in keys)
    return np.repeat([energy_eV(key) - energy_eV(system.makeup(key).host) for key in often], list(often.values()))


def check_error_bars(arguments: argparse.Namespace) -> None:
    small = {"metals": ["Cu", "Ni", "Pt"], "host": "Pt", "size": (3, 3, 2), "compositions": ["Cu3Ni3Pt3"]}
    large = {"metals": ["Ag", "Ir", "Pd", "Pt", "Ru"], "size": (4, 4, 4)}
    cases = [
        ("EMT, O-fcc on Cu3Ni3Pt3, exhaustive", small | {"modes": ["O-fcc"]}, emt, 0.02),
        ("made up, O-fcc on five metals", large | {"modes": ["O-fcc"]}, rough, 0.05),
        ("made up, OH-atop on five metals", large | {"modes": ["OH-atop"]}, rough, 0.05),
    ]
    for name, config, model, tolerance_eV in cases:
        system = surfaces(question="distribution", reference_jobs="none", **config)
        energy_eV, (group,) = model(system), system.groups()
        true_eV = every_site(system, energy_eV)
        true_quantiles_eV = np.quantile(true_eV, LEVELS, method="inverted_cdf")
        jobs, errors_eV, covered = [], [], []
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            search, known = SearchConfig(seed=seed, tolerance_eV=tolerance_eV), {}
            while picks := plan_distribution(system, findings := findings_of(system, known), [], 12, search).picks:
                known |= {pick.job.key: energy_eV(pick.job.key) for pick in picks}
            estimate = samples(system, findings, seed)[group].estimate()
            jobs.append(len(known))
            errors_eV.append(np.abs(np.median(estimate.quantiles_eV, axis=0) - true_quantiles_eV).mean())
            draws = np.column_stack([estimate.means_eV, estimate.widths_eV, estimate.quantiles_eV[:, [10, 100, 189]]])
            truths = [true_eV.mean(), true_eV.std(), *true_quantiles_eV[[10, 100, 189]]]
            low, high = np.quantile(draws, [0.025, 0.975], axis=0)
            covered.append((low - 1e-9 <= truths) & (truths <= high + 1e-9))
        print(f"{name}: standard deviation {true_eV.std():.2f} eV; median {np.median(jobs):g} jobs, bare ones included")
        print(f"  within {tolerance_eV} eV: {np.sum(np.array(errors_eV) <= tolerance_eV)} of {len(jobs)}", end="; ")
        print(f"mean error {np.mean(errors_eV):.3f} eV; 95% intervals of mean, width, 5%, 50%, 95%: {sum(covered)}")
        print(f"  random sites with no model need {plain_sample(true_eV, true_quantiles_eV, tolerance_eV)} sites")


def plain_sample(true_eV: np.ndarray, true_quantiles_eV: np.ndarray, tolerance_eV: float) -> int:
    """How many independent sites put their own quantiles within the tolerance, 95 times in 100."""
    rng, sites = np.random.default_rng(0), 8
    while True:
        drawn_eV = np.quantile(rng.choice(true_eV, (400, sites)), LEVELS, axis=1, method="inverted_cdf")
        if np.quantile(np.abs(drawn_eV.T - true_quantiles_eV).mean(1), 0.95) <= tolerance_eV:
            return sites
        sites = int(1.1 * sites) + 1


def learn_real_slabs(arguments: argparse.Namespace) -> None:
    """The first 30 slabs of two alloys of the AgIrPdPtRu data, with their O and OH: identified, then predicted."""
    # ASE seeks each frame, which in a gzip file means unpacking it again from its start.
    with gzip.open(arguments.file, "rt") as file:
        frames = read(io.StringIO(file.read()), ":", "extxyz")
    for alloy, metals in {"pdptru": ["Pd", "Pt", "Ru"], "agpdpt": ["Ag", "Pd", "Pt"]}.items():
        system = surfaces(metals=metals, size=(3, 3, 5), modes=["bare", "O", "OH"])
        own = [atoms for atoms in frames if atoms.info.get("alloy") == alloy]
        slabs = list(dict.fromkeys(atoms.info["slab_id"] for atoms in own))[:30]
        own = [atoms for atoms in own if atoms.info["slab_id"] in slabs]
        start_s = time.process_time()
        outcomes = [system.identify(Structure.from_atoms(atoms), None) for atoms in own]
        each_ms = 1000 * (time.process_time() - start_s) / len(own)
        pairs = [(atoms, one.key) for atoms, one in zip(own, outcomes, strict=True) if one and one.key]
        bound = [len(key.split("_")[4].split("-")) == atoms.info["n_bonded"] for atoms, key in pairs if "_O" in key]
        print(f"{alloy}: {dict(Counter(one and one.verdict for one in outcomes))}, {each_ms:.0f} ms each;", end=" ")
        print(f"{sum(bound)} of {len(bound)} sites have as many atoms as the data's own rule gives")
        energies_eV = {key: atoms.get_potential_energy() for atoms, key in pairs}
        hosts = list(dict.fromkeys(system.makeup(key).host for key in energies_eV))
        for seen in (4, 20):
            known = {key: eV for key, eV in energies_eV.items() if system.makeup(key).host in hosts[:seen]}
            known |= {key: energies_eV[key] for key in hosts[20:] if key in energies_eV}
            tests = [key for key in energies_eV if key not in known and system.makeup(key).host in known]
            mean_eV, sigma_eV = Surrogate(system, findings_of(system, known)).predict(tests)
            errors_eV = np.abs(mean_eV - [energies_eV[key] for key in tests])
            print(
                f"  the complexes of {seen} slabs known: MAE {errors_eV.mean():.3f} eV on {len(tests)} others,", end=" "
            )
            print(f"{np.mean(errors_eV < 2 * sigma_eV):.0%} within two sigma")


if __name__ == "__main__":
    parts = {
        "plan": time_plans,
        "stopping": check_probabilities,
        "distribution": check_error_bars,
        "real": learn_real_slabs,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    parts[given.part](given)
