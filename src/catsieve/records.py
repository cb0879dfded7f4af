"""The nouns of the loop. They hold facts and do no I/O."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

import numpy as np
from pydantic import PlainSerializer, PlainValidator

if TYPE_CHECKING:
    from ase import Atoms

Array = Annotated[np.ndarray, PlainValidator(np.asarray), PlainSerializer(lambda array: array.tolist())]

Role = Literal["search", "reference", "refine", "md", "follow-up"]
Task = Literal["static", "relax", "cell", "md", "vibrations"]
Status = Literal[
    "done",  # every stage ran and converged
    "unconverged",  # ended by itself without meeting a criterion
    "unfinished",  # an imported run that was killed, stopped or is still going
    "continued",  # stopped cleanly at its wall time; a new attempt goes on from it
    "failed",  # gave no energy, for a reason of its own
    "lost",  # its worker or node vanished
    "interrupted",  # its local worker was ended together with `catsieve run`
    "released",  # proposed for submission by hand, and given up without being run
]

if TYPE_CHECKING:

    class Settings(TypedDict, total=False):
        """How an energy was calculated. `catsieve.method` says what the entries mean."""

        engine: str
        caveat: str
        tags: Mapping[str, Any]
        user_tags: Mapping[str, Any]
        task: Task
        cell_A: list[float] | None
        fixed_atoms: int | None
        kpoints: str | None
        net_charge: float | None
        potentials: Mapping[str, str]
        hubbard: Mapping[str, Any]
        files: Mapping[str, str]
        fmax_eV_per_A: float | None
        total_moment_muB: float | None
        periodic: list[bool]
        vacuum_A: float | None
        parameters: Any

else:
    # A stored record is read as it is: validation would drop the entries of another release.
    Settings = Mapping[str, Any]


def _no_settings() -> Settings:
    return {}


@dataclass(frozen=True, eq=False)
class Structure:
    """Atoms as plain arrays. A cell of zeros means that it is not periodic."""

    numbers: Array
    positions_A: Array
    cell_A: Array
    fixed: Array

    @classmethod
    def from_atoms(cls, atoms: Atoms) -> Structure:
        from ase.constraints import FixAtoms

        fixed = np.zeros(len(atoms), dtype=bool)
        for constraint in atoms.constraints:
            if isinstance(constraint, FixAtoms):
                fixed[constraint.index] = True
        return cls(atoms.numbers.copy(), atoms.positions.copy(), atoms.cell.array.copy(), fixed)

    def to_atoms(self) -> Atoms:
        from ase import Atoms
        from ase.constraints import FixAtoms

        constraint = FixAtoms(mask=self.fixed) if self.fixed.any() else None
        periodic = bool(self.cell_A.any())
        return Atoms(self.numbers, self.positions_A, cell=self.cell_A, pbc=periodic, constraint=constraint)


@dataclass(frozen=True, slots=True)
class Candidate:
    """One symmetry-distinct structure. A reference, such as a gas molecule, has no group."""

    key: str
    group: str | None
    degeneracy: int = 1


@dataclass(frozen=True, slots=True)
class Job:
    """What to calculate. With the campaign's Method, this is what is never paid for twice."""

    key: str
    role: Role = "search"
    variant: str = ""

    @property
    def follow_up(self) -> str:
        """Its name under `engine.follow_ups`; empty for a job of another role."""
        return self.variant.partition("@")[0] if self.role == "follow-up" else ""


@dataclass(frozen=True, eq=False)
class Stage:
    """One calculation of a job, stated as intent: an engine translates all of it, or refuses the job.

    It starts where the stage before it ended, and atoms keep the recipe's order. What it states wins over the
    `engine` section; what it leaves at None is that section's or the preset's to choose.
    """

    name: str
    task: Task = "relax"
    displacement_A: Array | None = None
    moments_muB: Array | None = None
    """Starting moments; None takes the final ones of the stage before."""
    potentials: Mapping[int, str] = field(default_factory=dict)
    """For VASP alone: atoms that take another potential than their element's. They take no U."""
    tags: Mapping[str, Any] = field(default_factory=dict)
    """For VASP alone: tags that win over all others; None removes a tag."""
    kpoints: tuple[int, int, int] | None = None
    """A Γ-centred mesh."""
    carry: tuple[str, ...] = ()
    """For VASP alone: files taken over from the stage before, such as CHGCAR."""
    must_converge: bool = True
    """False where running out of ionic steps is success."""
    counts: bool = True
    """Whether this stage's energy is the job's. True of the last stage alone."""
    total_moment_muB: int | float | Literal["free"] | None = None
    """The total moment to keep fixed, or `free` to forbid fixing it."""
    max_steps: int | None = None
    """Of a relaxation; of MD, its length."""
    fmax_eV_per_A: float | None = None
    holds_electron: tuple[int, ...] = ()
    """Atoms that are made to hold one more electron each, by a frozen core or a raised U, in a stage that only seeds.

    `moments_muB` and `total_moment_muB` include these electrons.
    """
    reuse_wavefunction: bool = False
    """Whether the electrons start from the last wavefunction of the stage before."""
    temperature_K: float | None = None
    step_fs: float | None = None
    """The time step of MD."""

    @property
    def fixed_moment_muB(self) -> float | None:
        return None if isinstance(self.total_moment_muB, str) else self.total_moment_muB


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that an engine needs to run a job. `preset` names the kind of calculation, such as `slab`."""

    preset: str
    structure: Structure
    stages: tuple[Stage, ...]
    restart_from: str = ""
    """For VASP alone: a folder whose kept WAVECAR and CHGCAR the first stage starts from, if they are still there."""

    @property
    def starts_magnetic(self) -> bool:
        return any(stage.moments_muB is not None and np.any(stage.moments_muB) for stage in self.stages)


@dataclass(frozen=True, eq=False)
class Frames:
    """Some force calls of a relaxation, with the atoms and the cell of its final structure."""

    positions_A: Array
    """Frames × atoms × 3."""
    energies_eV: Array
    """The free energy, whose gradient the forces are; with smearing it differs from E(σ→0)."""
    forces_eV_per_A: Array
    """Frames × atoms × 3, on fixed atoms too."""

    def few(self, most: int = 8) -> Frames:
        """At most so many, evenly spaced, with the first and the last."""
        kept = np.unique(np.linspace(len(self.energies_eV) - 1, 0, most).round().astype(int))
        return Frames(self.positions_A[kept], self.energies_eV[kept], self.forces_eV_per_A[kept])


@dataclass(frozen=True, eq=False)
class Result:
    """One attempt or one imported calculation. Its Method and the key found are derived, never stored."""

    id: str
    status: Status
    settings: Settings
    reason: str = ""
    key: str = ""
    """The key asked for; empty for an imported run that came without a job record."""
    role: Role = "search"
    variant: str = ""
    energy_eV: float | None = None
    """E(σ→0). It may be compared only where the status is `done`."""
    structure: Structure | None = None
    moments_muB: Array | None = None
    total_moment_muB: float | None = None
    core_hours: float | None = None
    corrections: tuple[Mapping[str, Any], ...] = ()
    versions: Mapping[str, str] = field(default_factory=dict)
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Further facts, such as `vibrations_eV` (imaginary modes negative) or `ionic_steps`."""
    campaign_settings: Settings = field(default_factory=_no_settings)
    """The campaign's search settings when it asked for this job. Empty if it did not ask, and so did not pay."""
    picked_because: str = ""
    source: str = ""
    """`runs/KEY/N` for an attempt, else the imported folder or table row."""
    supersedes: str = ""
    finished_at_s: float = 0.0
    forces_eV_per_A: Array | None = None
    """At the final structure, on fixed atoms too."""
    frames: Frames | None = None
    force_calls: int | None = None
    """How often this attempt had the engine calculate forces, over all its stages."""

    @property
    def max_force_eV_per_A(self) -> float | None:
        """The largest final force on an atom that was free to move."""
        if self.forces_eV_per_A is None or self.structure is None:
            return None
        return float(np.linalg.norm(self.forces_eV_per_A[~self.structure.fixed], axis=1).max(initial=0.0))

    @property
    def job(self) -> Job:
        return Job(self.key, self.role, self.variant)


@dataclass(frozen=True, eq=False)
class Attempt:
    """One try at a job, as `job.json` holds it: enough to run it with no campaign at hand."""

    id: str
    job: Job
    recipe: Recipe
    engine: Mapping[str, Any]
    """The `engine` section of campaign.yaml."""
    settings: Settings
    """What the engine means to use for the stage that counts."""
    campaign_settings: Settings = field(default_factory=_no_settings)
    picked_because: str = ""
    launcher: str = "local"
    cores: int = 1
    walltime_hours: float = 24.0
    source: str = ""
    store: str = "results"
    """Where the result goes, relative to the job's folder."""
    previous: str = ""
    """The folder of the attempt that this one goes on from, relative to the job's folder."""
    claimed_at_s: float = 0.0
    threads: int = 1
    """The cores of each MPI rank."""
    shortened: bool = False
    """Its wall time is less than the launcher's, which the next attempt gets if this one runs out."""

    @property
    def ranks(self) -> int:
        return self.cores // self.threads

    @property
    def reserved_core_hours(self) -> float:
        return self.cores * self.walltime_hours

    def result(self, status: Status, **facts: Any) -> Result:
        """This attempt's result. Without `settings` among the facts it has the planned ones."""
        return Result(
            id=self.id,
            status=status,
            key=self.job.key,
            role=self.job.role,
            variant=self.job.variant,
            campaign_settings=self.campaign_settings,
            picked_because=self.picked_because,
            source=self.source,
            **{"settings": self.settings, **facts},
        )


@dataclass(frozen=True)
class Outcome:
    """What a System sees in a final structure."""

    verdict: str
    """Such as `as asked`, `hopped` or `desorbed`."""
    key: str | None = None
    """The key found. None where the energy belongs to no candidate, and so is never a label."""
    group: str | None = None
    """The group of the key found; without one, the group that it should be listed with."""
    detail: str = ""
    marked: tuple[int, ...] = ()
    """Atoms to highlight in a picture, such as Ce³⁺."""


@dataclass(frozen=True)
class Seen:
    """A result, and what its System made of it. `outcome` is None where there is nothing to identify."""

    result: Result
    outcome: Outcome | None

    @property
    def energy_eV(self) -> float:
        """Of a result that converged."""
        assert self.result.energy_eV is not None
        return self.result.energy_eV


@dataclass(frozen=True)
class Findings:
    """What a campaign knows under one Method: all that a planner or a System may go by."""

    labels: Mapping[str, Seen] = field(default_factory=dict)
    """For each key found that has a group, its lowest converged result."""
    references: Mapping[str, Seen] = field(default_factory=dict)
    """For each key found, its lowest converged result that may serve as a reference for the labels."""
    tried: Mapping[Job, Seen] = field(default_factory=dict)
    """The last attempt of each job that has ended for good, well or badly."""
    unconfirmed: Mapping[str, str] = field(default_factory=dict)
    """Keys whose label or reference contradicts the other results and is not yet confirmed, each with why."""

    def energy_eV(self, key: str) -> float:
        """The label of a key."""
        return self.labels[key].energy_eV

    def ranked(self) -> dict[str, list[str]]:
        """Each group's labelled keys, lowest energy first."""
        groups: dict[str, list[str]] = {}
        for key in sorted(self.labels, key=lambda key: (self.energy_eV(key), key)):
            outcome = self.labels[key].outcome
            assert outcome is not None and outcome.group is not None
            groups.setdefault(outcome.group, []).append(key)
        return groups


@dataclass(frozen=True)
class Pick:
    """A job worth running, and why."""

    job: Job
    reason: str
    start: Structure | None = None
    """A calculated geometry to start from, in place of the built one."""
    predicted_eV: float | None = None
    sigma_eV: float | None = None
    recipe: Recipe | None = None
    """Of a job that the System does not build: a follow-up."""
