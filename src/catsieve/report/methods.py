"""A methods paragraph, written from what the results record."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib import metadata

from ase.data import chemical_symbols

from catsieve.campaign.ledger import Entry, Ledger
from catsieve.campaign.search import PriorConfig, SearchConfig
from catsieve.chemistry.free_energies import SOFTEST_EV
from catsieve.commands.adsorption import adsorptions
from catsieve.display import amount, counted, listed
from catsieve.method import Method, force_criterion_eV_per_A, method_of
from catsieve.records import Findings, Recipe, Stage
from catsieve.report.settings import cell_in_words, engine_in_words, reference_in_words
from catsieve.search.answers import answers
from catsieve.search.budget import spend
from catsieve.search.distribution import asks_distribution
from catsieve.systems.base import System

_EV_PER_INVERSE_CM = 1.239842e-4
_JOBS_LOOKED_AT = 20
_MOST_NAMED = 6


def methods_paragraph(ledger: Ledger) -> str:
    """How the ranked energies were calculated and found. A draft for the user to check."""
    labels = [entry for entry in ledger.entries if not ledger.why_no_label(entry)]
    method = ledger.methods[ledger.own]
    if not labels:
        return "The campaign has no result under its own Method yet."
    system, findings = ledger.campaign.system, ledger.findings()
    sentences = [
        *engine_in_words(method, labels),
        method.caveat and f"{method.caveat.rstrip('.')}.",
        system.construction(findings),
        *_geometry(method, labels),
        *_start_and_stages(system, labels),
        *_chemistry(ledger, findings),
        *_references(ledger, findings),
        *_search(ledger, labels),
    ]
    return " ".join(filter(None, sentences))


def _geometry(method: Method, labels: Sequence[Entry]) -> list[str]:
    """Groups may differ in their cells and fixed atoms."""
    settings = [entry.result.settings for entry in labels]
    limits = set(map(force_criterion_eV_per_A, settings))
    known = [limit for limit in limits if limit]
    criterion = f" until forces were below {max(known):g} eV/Å" if len(known) == len(limits) else ""
    counts = sorted({one.get("fixed_atoms") or 0 for one in settings})
    fixed = f", with {' or '.join(map(str, counts))} atoms fixed" if counts[-1] else ""
    relaxed = f"Structures were relaxed{criterion}{fixed}."
    guides = sorted({entry.result.extras["guide"] for entry in labels if entry.result.extras.get("guided_calls")})
    guided = f"The potential {listed(guides)} proposed the steps, and only the engine's forces ended them."
    cells = sorted({tuple(cell) for one in settings if (cell := one.get("cell_A"))})
    sizes = list(dict.fromkeys(map(cell_in_words, cells[:1] + cells[-1:])))
    return [
        "Structures were not relaxed." if method.traits["task"] == "static" else relaxed,
        guided if guides else "",
        f"The cell{'s ranged from' if len(sizes) > 1 else ' measured'} {' to '.join(sizes)}." if sizes else "",
    ]


def _start_and_stages(system: System, labels: Sequence[Entry]) -> list[str]:
    """From the latest jobs that the campaign paid for; the stages are those of the longest."""
    jobs = [entry.result.job for entry in labels if entry.asked_under and not entry.result.variant][-_JOBS_LOOKED_AT:]
    recipes = [system.recipe(job) for job in jobs if system.candidate(job.key)]
    stages = max((recipe.stages for recipe in recipes), key=len, default=())
    steps = "; ".join(f"({number}) {_stage_in_words(stage)}" for number, stage in enumerate(stages, 1))
    staged = f"A job had up to {len(stages)} stages, of which the last gave the energy: {steps}."
    polarised = method_of(labels[-1].result.settings).traits.get("spin") == "polarised"
    moments = _starting_moments(recipes) if polarised else []
    return [f"Starting moments were {listed(moments)}." if moments else "", staged if len(stages) > 1 else ""]


def _starting_moments(recipes: Sequence[Recipe]) -> list[str]:
    found = defaultdict(set)
    for recipe in recipes:
        if (moments_muB := recipe.stages[0].moments_muB) is not None:
            for number, moment_muB in zip(recipe.structure.numbers.tolist(), moments_muB.tolist(), strict=True):
                found[chemical_symbols[number]].add(moment_muB + 0.0)
    values = {element: [f"{one:g}" for one in sorted(some)] for element, some in found.items() if any(some)}
    return [f"{' or '.join(some)} μB on {element}" for element, some in values.items()]


def _stage_in_words(stage: Stage) -> str:
    work = {"static": "a single point", "cell": "a relaxation of the cell"}.get(stage.task, "a relaxation")
    parts = [
        f"{work} of at most {stage.max_steps} steps" if stage.max_steps else work,
        "from a structure distorted around the chosen sites" if stage.displacement_A is not None else "",
        "with an electron held on each (by a frozen core or a raised U)" if stage.holds_electron else "",
        "at a fixed total moment" if stage.fixed_moment_muB is not None else "",
        "with the total moment free" if stage.total_moment_muB == "free" else "",
        "from the wavefunction before" if stage.reuse_wavefunction else "",
        f"to {stage.fmax_eV_per_A:g} eV/Å" if stage.fmax_eV_per_A else "",
    ]
    return " ".join(filter(None, parts))


def _references(ledger: Ledger, findings: Findings) -> list[str]:
    """The settings of the gases, bulks and bare slabs, of which those with the same ones stand together."""
    alike = defaultdict(list)
    for key, seen in findings.references.items():
        if key not in findings.labels:
            settings = reference_in_words(ledger.methods[ledger.own], method_of(seen.result.settings))
            alike[settings].append(ledger.campaign.system.description(key) or key)
    return [
        f"For {listed(names[:_MOST_NAMED])}{' and others' if names[_MOST_NAMED:] else ''}, the settings were the same"
        f"{f', but with {settings}' if settings else ''}."
        for settings, names in list(alike.items())[: 2 * _MOST_NAMED]
    ]


def _chemistry(ledger: Ledger, findings: Findings) -> list[str]:
    adsorbed, equations = adsorptions(ledger), defaultdict[str, dict[str, None]](dict)
    for keys in findings.ranked().values():
        if (found := adsorbed.of(keys[0])) and found.reaction:
            equations[found.quantity][found.reaction] = None
    sentences = [f"{name.capitalize()} energies are those of {listed([*some])}." for name, some in equations.items()]
    if (chemistry := ledger.campaign.system.chemistry) is None:
        return sentences
    if chemistry.config.mixing:
        sentences.append("Mixing energies are per alloyed atom, against the pure metals in the same shape.")
    if any(step.electrons for path in chemistry.reactions for step in path.steps):
        sentences.append("H⁺ + e⁻ was counted as ½ H2 (the computational hydrogen electrode, at 0 V against RHE).")
    if chemistry.oxygen_from_water:
        sentences.append("The energy of O2 came from those of H2 and water, and the 4.92 eV that split two waters.")
    corrections = chemistry.config.corrections
    if not corrections.given:
        return [*sentences, "No zero-point or thermal corrections were applied."] if sentences else []
    floor_per_cm = SOFTEST_EV / _EV_PER_INVERSE_CM
    harmonic = (
        "harmonic vibrations of the adsorbates, with softer and imaginary modes raised to "
        f"{floor_per_cm:.0f} cm⁻¹, and ideal gases"
    )
    sources = [f"the table {corrections.table.name}"] if corrections.table else []
    sources += [harmonic] if corrections.vibrations else []
    pressures = [f"{gas} at {pressure_Pa:g} Pa" for gas, pressure_Pa in corrections.pressures_Pa.items()]
    return [
        *sentences,
        f"Free energies at {corrections.temperature_K:g} K came from {', and otherwise from '.join(sources)}.",
        f"Gases were at 1 bar{f', except {listed(pressures)}' if pressures else ''}.",
    ]


def _search(ledger: Ledger, labels: Sequence[Entry]) -> list[str]:
    system, search, spent = ledger.campaign.system, ledger.campaign.config.search, spend(ledger, [])
    imported = sum(not entry.asked_under for entry in labels)
    declared = sum(entry.result.structure is None for entry in labels)
    corrected = sum(bool(entry.result.corrections) for entry in labels)
    left_out = Counter(
        one.outcome.verdict
        for one in ledger.entries
        if one.method == ledger.own and one.outcome and one.outcome.key is None
    )
    aside = Counter(entry.aside for entry in ledger.entries if entry.aside)
    states = [f"{state} ({count})" for state, count in Counter(one.state for one in answers(ledger).values()).items()]
    versions = sorted({f"{name} {version}" for entry in labels for name, version in entry.result.versions.items()})
    return [
        f"catsieve {metadata.version('catsieve')} searched a space of {system.count():,} symmetry-distinct candidates "
        f"in {counted(len(system.groups()), 'group')} with a Gaussian-process surrogate (seed {search.seed}; "
        f"a tolerance of {search.tolerance_eV:g} eV), and made {spent.calculations:,} calculations in "
        f"{amount(spent.core_hours)} core-hours.",
        f"Energies from {_prior(search.prior)} guided the picks, and none of them is reported." if search.prior else "",
        _stopping_rule(system, search),
        f"The groups ended as {listed(states)}.",
        f"The ranking rests on {len(labels):,} converged results, each assigned to the structure that it ended as.",
        f"{imported:,} of them were imported." if imported else "",
        f"{declared:,} came from a table, and their settings are as declared by the user." if declared else "",
        f"{corrected:,} of them needed a correction to converge, which is stored with each." if corrected else "",
        f"Results set aside: {listed([f'{count} {why}' for why, count in aside.items()])}." if aside else "",
        f"Outcomes left out: {listed([f'{count} {verdict}' for verdict, count in left_out.items()])}."
        if left_out
        else "",
        f"Software: {', '.join(versions)}." if versions else "",
    ]


def _stopping_rule(system: System, search: SearchConfig) -> str:
    if asks_distribution(system):
        return "The sites were sampled from random arrangements, and no minimum was sought."
    sure = f"within that tolerance with a probability of {search.confidence:g}"
    if system.chemistry and system.chemistry.config.goal:
        return f"The picks served the campaign's goal, until its best composition was known {sure}."
    return f"A group was {'searched until' if search.stop else 'settled once'} its minimum was known {sure}."


def _prior(prior: PriorConfig) -> str:
    if prior.calculator:
        return f"{'relaxations' if prior.relax else 'single points'} with {prior.calculator}"
    source = prior.table or prior.campaign
    return source.name if source else f"the Method {prior.method}"
