"""The `parse` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from catsieve.cli.output import AsJson, note, print_json, print_table, progress, say

if TYPE_CHECKING:
    from catsieve.parse import Steps, VaspRun

app = typer.Typer()


@app.command()
def parse(
    run: Annotated[Path, typer.Argument(help="A run's folder, or one OUTCAR, vasprun.xml, OSZICAR or vaspout.h5.")],
    steps: Annotated[bool, typer.Option("--steps", help="Give every ionic step too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Read a VASP run, finished or not, and give the values of its last complete step."""
    from catsieve.parse import parse_run

    with progress() as report:
        result = parse_run(run, steps, report)
    if as_json:
        print_json({name: value for name, value in vars(result).items() if steps or name != "steps"})
        return
    for name, value in _summary(result).items():
        if value is not None:
            say(f"{name:<22}{value}")
    if result.steps:
        _print_steps(result.steps)
    for remark in result.notes:
        note(f"Left out: {remark}.")


def _summary(run: "VaspRun") -> dict[str, object]:
    def shown(value: float | None, style: str, unit: str) -> str | None:
        return None if value is None else f"{value:{style}} {unit}"

    converged = {True: "converged", False: "NOT converged", None: None}
    by_force_field = run.n_ionic_steps - run.n_dft_steps
    count = f"{run.n_ionic_steps} ({by_force_field} by force field)" if by_force_field else run.n_ionic_steps
    return {
        "Read from": ", ".join(path.name for path in run.files),
        "VASP": run.vasp_version,
        "Formula": run.formula,
        "State": "stopped by STOPCAR" if run.stopped else "finished" if run.finished else "NOT seen to finish",
        "Ionic steps": count or "no complete step",
        "Energy (sigma -> 0)": shown(run.energy_sigma0_eV, ".6f", "eV"),
        "Free energy": shown(run.free_energy_eV, ".6f", "eV"),
        "Total moment": None if run.total_moment is None else f"{run.total_moment} muB",
        "Largest free force": shown(run.max_force_free_atoms, ".4f", "eV/A"),
        "Last SCF loop": converged[run.electronic_converged],
        "Relaxation": converged[run.ionic_converged],
        "Cutoff": shown(run.encut, "g", "eV"),
        "U": ", ".join(f"{element} {u:g} eV" for element, u in run.ldau_U_by_element.items()) or None,
        "Cost": shown(run.core_hours, ",.2f", "core-hours"),
    }


def _print_steps(steps: "Steps") -> None:
    rows = zip(steps.energy_sigma0_eV, steps.free_energy_eV, steps.is_dft, strict=True)
    print_table(
        ["Step", "Energy (sigma -> 0), eV", "Free energy, eV", "By"],
        (
            (number, f"{sigma0:.6f}", f"{free:.6f}", "DFT" if is_dft else "force field")
            for number, (sigma0, free, is_dft) in enumerate(rows, 1)
        ),
    )
