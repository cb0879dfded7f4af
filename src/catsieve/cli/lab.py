"""The `lab` commands."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from math import isnan
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

import typer

from catsieve.cli.output import AsJson, Seed, note, print_json, print_table, progress, say
from catsieve.display import with_error
from catsieve.errors import InputError
from catsieve.files import PAGE_ENDINGS, TABLE_ENDINGS, check_output

if TYPE_CHECKING:
    from catsieve.lab.models import Model
    from catsieve.lab.sheet import Problem, Sheet
    from catsieve.lab.suggest import Batch, Suggestion

app = typer.Typer(help="From a spreadsheet of measured catalysts to the next ones to make.", no_args_is_help=True)

PROBLEMS_SHOWN = 20
Kind = StrEnum("Kind", ["default", "paper"])
Features = StrEnum("Features", ["naive", "explorative", "exploitative", "swed"])
Unit = StrEnum("Unit", {"wt": "wt%", "mol": "mol%"})


def _reading(*names: str, help: str, metavar: str | None = "COL") -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Reading the sheet")


def _modelling(help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="The model")


def _limiting(help: str, metavar: str | None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="What may be suggested (lists take commas)")


SheetPath = Annotated[Path, typer.Argument(metavar="SHEET", help="The xlsx or CSV file. It is never changed.")]
Target = Annotated[str, _reading(help="The column of results.")]
Conditions = Annotated[
    list[str] | None,
    _reading("--condition", "--conditions", help="A column to use as a feature, or FIRST..LAST; repeat for more."),
]
UnitOption = Annotated[Unit | None, _reading(help="What amounts mean, if the sheet does not say.", metavar=None)]
Ignore = Annotated[list[str] | None, _reading(help="A column that only looks like a part of the composition.")]
Worksheet = Annotated[str | None, _reading(help="By default the first that has the target.", metavar="NAME")]
Composition = Annotated[
    list[str] | None, _reading(help="The composition's columns, so that none is guessed: COL, FIRST..LAST or COL=Ni.")
]
TargetBounds = Annotated[str | None, _reading(help="What the target can be, such as 0..100.", metavar="LOW..HIGH")]
ModelOption = Annotated[Kind, _modelling("The calibrated ensemble, or the Extra-Trees of Wang et al. (2023).")]
Representation = Annotated[
    Features | None,
    _modelling(
        "Selects the paper's model, on loadings (naive), molar sums of descriptors (explorative), both (exploitative), "
        "or each element's weighted descriptors by amount (swed)."
    ),
]
DescriptorFile = Annotated[Path | None, _modelling("Your own table, with a row for each element.", "FILE")]
Columns = Annotated[list[str] | None, _modelling("The descriptors to use, with commas between them.", "NAMES")]
Minimise = Annotated[bool, typer.Option("--minimise/--maximise", "--minimize/--maximize", help="Which is better.")]
SpaceFile = Annotated[Path | None, _limiting("A space file, or `rwgs`. Other options override it.", "FILE")]


@dataclass(frozen=True)
class _Reading:
    """The options that say how a sheet is read."""

    path: Path
    conditions: list[str] | None
    unit: Any
    ignore: list[str] | None
    worksheet: str | None
    composition: list[str] | None

    def quietly(self, target: str, bounds: str | None = None, other_targets: Sequence[str] = ()) -> "Sheet":
        from catsieve.lab.sheet import read_sheet

        conditions, ignore, named = (
            self.conditions or (),
            [*(self.ignore or ()), *other_targets],
            self.composition or (),
        )
        return read_sheet(self.path, target, conditions, self.unit, ignore, self.worksheet, named, _bounds(bounds))

    def aloud(self, target: str, bounds: str | None, other_targets: Sequence[str] = ()) -> "Sheet":
        sheet = self.quietly(target, bounds, other_targets)
        note("\n".join(sheet.describe()))
        _report(sheet.problems)
        return sheet


def _bounds(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = text.split("..")
        return float(low or "-inf"), float(high or "inf")
    except ValueError:
        raise InputError(f"--bounds takes LOW..HIGH, such as 0..100, 0.. or just .. for none; not '{text}'.") from None


def _model(
    sheet: "Sheet", kind: Kind, representation: Any, table: Path | None, columns: list[str] | None, seed: int
) -> "Model":
    from catsieve.lab.elements import read_descriptors
    from catsieve.lab.models import model_for

    descriptors = read_descriptors(table, columns or ())
    note(f"Descriptors from {table or 'the built-in table'}: {', '.join(descriptors.names)}.")
    for remark in descriptors.check(sheet.elements):
        note(remark)
    if kind == Kind.paper:
        representation = representation or "explorative"
    return model_for(sheet, descriptors, representation, seed)


def _report(problems: "tuple[Problem, ...] | list[Problem]") -> None:
    for problem in problems[:PROBLEMS_SHOWN]:
        note(f"Left out: {problem.message}")
    if len(problems) > PROBLEMS_SHOWN:
        note(f"{len(problems) - PROBLEMS_SHOWN} more rows were left out; --json lists them all.")


def _shown(number: float, digits: int) -> str:
    """310, not 3.1e+02."""
    return f"{float(f'{number:.{digits}g}'):g}"


def _as_read(sheet: "Sheet") -> dict[str, Any]:
    return {
        "target": sheet.target,
        "unit": sheet.unit,
        "measured": len(sheet.measured),
        "pending": [entry.row for entry in sheet.pending],
        "left_out": sheet.problems,
        "reading": sheet.describe(),
    }


@app.command()
def example(folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path(), as_json: AsJson = False) -> None:
    """Copy a small synthetic sheet and the RWGS space file into DIR."""
    from catsieve.lab.export import copy_examples

    paths = copy_examples(folder)
    print_json({"files": paths}) if as_json else say("\n".join(f"Wrote {path}" for path in paths))


@app.command()
def train(
    sheet: SheetPath,
    target: Target,
    predict: Annotated[Path | None, typer.Option(metavar="SHEET", help="Predict these catalysts instead.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Where to write the predictions.")] = None,
    splits: Annotated[int | None, typer.Option(min=1, max=1000, help="Random 80/20 splits, not five folds.")] = None,
    forward: Annotated[
        str | None, typer.Option(metavar="COL", help="Predict each iteration from earlier ones.")
    ] = None,
    condition: Conditions = None,
    unit: UnitOption = None,
    ignore: Ignore = None,
    worksheet: Worksheet = None,
    composition: Composition = None,
    bounds: TargetBounds = None,
    model: ModelOption = Kind.default,
    representation: Representation = None,
    descriptors: DescriptorFile = None,
    columns: Columns = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Say how well the sheet can be predicted; or add `predicted` and `sigma` to another sheet's rows."""
    from catsieve.lab import train as training

    if sum(map(bool, (predict, splits, forward))) > 1 or (output and not predict):
        raise InputError("Give only one of --predict, --splits and --forward, and -o only with --predict.")
    if output:
        check_output(output, TABLE_ENDINGS, sheet, predict, descriptors)
    read = _Reading(sheet, condition, unit, ignore, worksheet, composition).aloud(target, bounds)
    regressor = _model(read, model, representation, descriptors, columns, seed)
    if predict:
        with progress() as update:
            predictions = training.predict(read, regressor, predict, update)
        _report(predictions.problems)
        rows = list(
            zip(predictions.predicted.tolist(), predictions.sigma.tolist(), predictions.unmeasured, strict=True)
        )
        if output:
            predictions.write(output)
            note(f"Wrote {output}")
        if as_json:
            listed = [{"row": i, "predicted": m, "sigma": s, "unmeasured": new} for i, (m, s, new) in enumerate(rows)]
            print_json({**_as_read(read), "predictions": listed, "not_predicted": predictions.problems})
        elif not output:
            numbers = predictions.table.row_numbers
            shown = [
                (numbers[i], _shown(m, 4), _shown(s, 2), " ".join(new)) for i, (m, s, new) in enumerate(rows) if s >= 0
            ]
            print_table(["row", "predicted", "sigma", "never measured"], shown)
        return
    with progress() as update:
        if forward:
            held_out = training.validate_forward(read, regressor, forward, update)
        else:
            held_out = training.validate(read, regressor, splits, seed, update)
    scores = asdict(held_out.scores)
    how = "each iteration from those before it" if forward else f"{held_out.split.max() + 1} folds"
    if splits:
        how = f"{splits} random 80/20 splits"
        # A split that tests a single row has no R² of its own, and then the pooled one stays.
        if not isnan(mean := fmean(part.r2 for part in held_out.by_split())):
            scores["r2"], how = mean, f"{how}; R² is their mean"
    if as_json:
        print_json({**_as_read(read), "validation": how, **scores})
        return
    say(f"On compositions that the model had not seen ({how}):")
    say("R² {r2:.3f}, RMSE {rmse:.3g}, MAE {mae:.3g}; 90% intervals hold {coverage90:.0%}.".format(**scores))
    if scores["r2"] < 0.2:
        say("That is hardly better than the mean of the results: take suggestions as exploration, not as forecasts.")


@app.command()
def suggest(
    context: typer.Context,
    sheet: SheetPath,
    target: Annotated[list[str], _reading(help="The column of results; for several, repeat it with :min or :max.")],
    number: Annotated[int, typer.Option("--number", "-n", help="How many catalysts.")] = 8,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write them in the sheet's layout.")] = None,
    minimise: Minimise = False,
    space: SpaceFile = None,
    elements: Annotated[str | None, _limiting("Only these elements. Default: the measured ones.", "LIST")] = None,
    also: Annotated[str | None, _limiting("These too, such as ones never measured.", "LIST")] = None,
    require: Annotated[str | None, _limiting("Elements that each must hold.", "LIST")] = None,
    exclude: Annotated[str | None, _limiting("Elements that none may hold.", "LIST")] = None,
    one_of: Annotated[list[str] | None, _limiting("Each holds exactly one of these; repeat for more.", "LIST")] = None,
    ranges: Annotated[list[str] | None, _limiting("One element's amounts.", "Ni=5..20", "--range")] = None,
    family: Annotated[bool | None, _limiting("Keep to the study's own family.", None, "--family/--no-family")] = None,
    beyond: Annotated[float | None, _limiting("The share that may step outside it. Default: 0.125.", "X")] = None,
    min_additives: Annotated[int | None, _limiting("Default: the fewest in the study's catalysts.", "N")] = None,
    max_additives: Annotated[int | None, _limiting("Default: the most in a measured catalyst.", "N")] = None,
    loadings: Annotated[str | None, _limiting("The grid of amounts, such as 0.5,1,2.", "LIST")] = None,
    min_total: Annotated[float | None, _limiting("The least sum of the additives' amounts.", "X")] = None,
    max_total: Annotated[float | None, _limiting("The greatest such sum.", "X")] = None,
    at: Annotated[list[str] | None, _limiting("A condition's value. Default: the best row's.", "COL=VALUE")] = None,
    vary: Annotated[list[str] | None, _limiting("A condition to optimise too; repeat for more.", "COL")] = None,
    report: Annotated[Path | None, typer.Option(help="With several targets, draw the trade-off on this page.")] = None,
    condition: Conditions = None,
    unit: UnitOption = None,
    ignore: Ignore = None,
    worksheet: Worksheet = None,
    composition: Composition = None,
    bounds: TargetBounds = None,
    model: ModelOption = Kind.default,
    representation: Representation = None,
    descriptors: DescriptorFile = None,
    columns: Columns = None,
    groups: Annotated[int, typer.Option(min=1, max=1000, help="k-means groups of the paper's model.")] = 100,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Suggest a batch of promising catalysts, unlike each other and unlike the pending rows."""
    from catsieve.lab import suggest as suggesting
    from catsieve.lab.models import model_for
    from catsieve.lab.space import Space, read_space

    if output:
        check_output(output, TABLE_ENDINGS, sheet, descriptors)
    if report:
        check_output(report, PAGE_ENDINGS, sheet, descriptors)
        if len(target) < 2:
            raise InputError("--report draws a trade-off. Give a second --target, or use `lab explain`.")
    if not all("=" in text for text in at or ()):
        raise InputError("--at takes a column and its value, such as --at 'Temperature=250'.")
    values = {name: value for name, _, value in (text.rpartition("=") for text in at or ())}
    limits = read_space(space, {name: context.params[name] for name in Space.model_fields})
    (first, minimise), *further = _directions(target, minimise)
    reading = _Reading(sheet, [*(condition or ()), *(vary or ())], unit, ignore, worksheet, composition)
    read = reading.aloud(first, bounds, [name for name, _ in further])
    regressor = _model(read, model, representation, descriptors, columns, seed)
    others = []
    for name, lower in further:
        other = reading.quietly(name, None, [first, *(rest for rest, _ in further if rest != name)])
        others.append(suggesting.Objective(other, model_for(other, regressor.chemistry.descriptors, seed=seed), lower))
    grid = limits.grid(read)
    note(f"Space: {grid.describe(read.measure)}: {grid.size:,} candidates.")
    for remark in regressor.chemistry.descriptors.check(sorted(set(grid.elements) - set(read.elements))):
        note(remark)
    with progress() as update:
        batch = suggesting.suggest(
            read, regressor, number, limits, minimise, values, groups, None, seed, update, vary or (), others
        )
    if not batch.suggestions:
        raise InputError(
            f"All {grid.size:,} candidates are measured or pending. Add --also, --loadings or --no-family."
        )
    if len(batch.suggestions) < number:
        note(f"Only {len(batch.suggestions)} candidates are neither measured nor pending. Widen the space for more.")
    if output:
        batch.write(output)
        note(f"Wrote {output}")
    if report:
        from catsieve.report.lab import write_trade_off

        write_trade_off(report, batch)
        note(f"Wrote {report}")
    if as_json:
        found = {name: getattr(batch, name) for name in ("suggestions", "conditions", "best", "scored", "groupings")}
        print_json({**found, "candidates": grid.size, "space": grid.describe(read.measure), **_as_read(read)})
    else:
        _print_batch(batch, groups)


def _directions(targets: list[str], minimise: bool) -> list[tuple[str, bool]]:
    """Each target with whether low is better: by its own ending, or else by the option."""
    found = [re.fullmatch(r"(.*?)(?::(min|max))?", target, re.DOTALL | re.IGNORECASE) for target in targets]
    return [(one[1], one[2].lower() == "min" if one[2] else minimise) for one in found if one]


def _print_batch(batch: "Batch", groups: int) -> None:
    def text(value: str | float) -> str:
        return value or "none" if isinstance(value, str) else f"{value:g}"

    sheet, first = batch.sheet, batch.suggestions[0]
    aims = " and ".join(f"{'lower' if one.minimise else 'raise'} '{one.sheet.target}'" for one in batch.objectives)
    held = "".join(f", {name} = {text(value)}" for name, value in batch.conditions.items())
    say(f"To {aims}{'' if first.others else f' from {batch.best:g}'}{held}; amounts in {sheet.measure}:")
    varied = [name for name in first.conditions if name not in batch.conditions]
    rows = [
        (
            one.label,
            *(text(one.conditions[name]) for name in varied),
            _shown(one.predicted, 4),
            _shown(one.sigma, 2),
            *(with_error(mean, sigma) for mean, sigma in one.others.values()),
            _shown(one.score, 2),
            "; ".join(_remarks(one)),
        )
        for one in batch.suggestions
    ]
    print_table(["catalyst", *varied, "predicted", "sigma", *first.others, "expected gain", "remark"], rows)
    if batch.groupings:
        shown = [(g.groups, f"{g.inertia:.4g}", f"{g.silhouette:.3f}") for g in batch.groupings]
        print_table(["groups", "inertia", "silhouette"], shown, f"Chosen from {groups} k-means groups. To check that:")


def _remarks(suggestion: "Suggestion") -> Iterator[str]:
    if suggestion.unmeasured:
        yield f"never measured: {' '.join(suggestion.unmeasured)}"
    if suggestion.beyond:
        yield "outside the family"


@app.command()
def replay(
    sheet: SheetPath,
    target: Target,
    minimise: Minimise = False,
    start: Annotated[int, typer.Option(min=1, help="Random rows at the start.")] = 8,
    number: Annotated[int, typer.Option("--number", "-n", min=1, help="Rows in a batch.")] = 8,
    batches: Annotated[int, typer.Option(min=1, max=1000, help="Batches after the start.")] = 7,
    repeats: Annotated[int, typer.Option(min=1, max=1000, help="Random starts.")] = 5,
    top: Annotated[float, typer.Option(min=0, max=1, help="The share of rows that counts as the best.")] = 0.01,
    condition: Conditions = None,
    unit: UnitOption = None,
    ignore: Ignore = None,
    worksheet: Worksheet = None,
    composition: Composition = None,
    bounds: TargetBounds = None,
    model: ModelOption = Kind.default,
    representation: Representation = None,
    descriptors: DescriptorFile = None,
    columns: Columns = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Run the loop on a fully measured sheet as if its results were unknown, beside random picks."""
    from catsieve.lab.replay import replay

    read = _Reading(sheet, condition, unit, ignore, worksheet, composition).aloud(target, bounds)
    regressor = _model(read, model, representation, descriptors, columns, seed)
    with progress() as update:
        found = replay(read, regressor, minimise, start, number, batches, repeats, top, seed, update)
    if as_json:
        return print_json({**asdict(found), **_as_read(read)})
    rows = [
        (
            one.experiments,
            f"{one.found:.1f}",
            f"{one.random_found:.1f}",
            _shown(one.best, 4),
            _shown(one.random_best, 4),
        )
        for one in found.rounds
    ]
    names = ["experiments", f"found of the best {found.top}", "at random", "best result", "at random"]
    print_table(names, rows, f"Means over {repeats} random starts")


@app.command()
def explain(
    sheet: SheetPath,
    target: Target,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: SHEET's name with .html.")] = None,
    iteration: Annotated[str | None, _reading(help="The column that numbers the iterations.")] = None,
    minimise: Minimise = False,
    space: SpaceFile = None,
    condition: Conditions = None,
    unit: UnitOption = None,
    ignore: Ignore = None,
    worksheet: Worksheet = None,
    composition: Composition = None,
    bounds: TargetBounds = None,
    model: ModelOption = Kind.default,
    representation: Representation = None,
    descriptors: DescriptorFile = None,
    columns: Columns = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Say which elements help, and write a page on that, on progress, accuracy and the features that matter."""
    from catsieve.lab import explain as explaining
    from catsieve.lab.space import read_space
    from catsieve.report.lab import figures_beside, write_explanation

    page = output or Path(f"{sheet.stem}.html")
    check_output(page, PAGE_ENDINGS, sheet, descriptors)
    limits = read_space(space)
    read = _Reading(sheet, condition, unit, ignore, worksheet, composition).aloud(target, bounds)
    regressor = _model(read, model, representation, descriptors, columns, seed)
    with progress() as update:
        explanation = explaining.explain(read, regressor, limits, minimise, iteration, seed, update)
        update("Drawing", 0, None)
        write_explanation(page, explanation)
    if explanation.shap is None:
        note("The SHAP figures need the optional package: pip install '.[shap]' in the clone.")
    importance = dict(sorted(zip(explanation.names, explanation.importance, strict=True), key=lambda pair: -pair[1]))
    if as_json:
        facts = {
            "page": page,
            "figures": figures_beside(page),
            "effects": explanation.effects,
            "importance": importance,
        }
        return print_json({**facts, **asdict(explanation.held_out.scores), **_as_read(read)})
    rows = [
        (one.element, one.compared, one.catalysts, with_error(one.change, one.sigma, "+"), one.verdict)
        for one in explanation.effects
    ]
    print_table(["element", "compared", "catalysts", f"change of {read.target}", "verdict"], rows)
    say(f"Wrote {page}, and its figures with their numbers in {figures_beside(page)}.")
