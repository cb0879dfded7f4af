"""Finding which columns of a sheet hold the composition."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection

import numpy as np

from catsieve.errors import InputError
from catsieve.lab.elements import INDEX, symbol_of
from catsieve.lab.labels import parse_label
from catsieve.lab.layouts import Columns, Labels, Layout, names_nothing, role
from catsieve.tables import Table

_UNITS = dict.fromkeys(["wt", "w", "weight", "mass", "wtpct"], "wt%")
_UNITS |= dict.fromkeys(["mol", "mole", "molar", "at", "atomic", "molpct"], "mol%")
_AMOUNT_WORDS = {"%", "pct", "percent", "percentage", "loading", "load", "amount", "amt", "content", "fraction"}
_AMOUNT_WORDS |= {"frac", "ratio", "conc", "concentration", "composition", "x", *_UNITS}
_FILLERS = {"of", "element", "symbol", "name", "type", "id"}
_SHORT = re.compile("[A-Z][a-z]")
_NUMERIC = re.compile(r"[-+.]?\d")
_NOBLE_GASES = {"He", "Ne", "Ar", "Kr", "Xe", "Rn"}
_OTHER_MEANINGS = {"Y": "a yield", "S": "a selectivity", "P": "a pressure", "C": "a conversion"}


def find_layout(table: Table, taken: Collection[int]) -> Layout:
    """The layout of the columns other than `taken`. Pairs go before labels, and labels before element columns."""
    free = [column for column in range(len(table.columns)) if column not in taken and table.columns[column]]
    pairs = _find_pairs(table, free)
    if not pairs and (labels := _find_labels(table, free)):
        return labels
    paired = {column for pair in pairs for column in pair}
    own = _find_own(table, [column for column in free if column not in paired], bare=not pairs)
    if not pairs and not own:
        named = [f"'{table.columns[column]}'" for column in free if holds_elements(table, column)]
        raise InputError(
            f"{table.path}, header in row {table.header_row}: "
            + (
                f"no amount column goes with the elements in {', '.join(named)}. "
                if named
                else "no composition found. "
            )
            + "Use pairs of columns such as 'Metal 1' and 'Metal 1 wt%', one column for each element such as 'Mo', "
            "or labels such as Pt(3)/Rb(1)-Ba(1)/TiO2."
        )
    amounts = [amount for _, amount in pairs] + list(own.values())
    return Columns(table, tuple(pairs), own, frozenset().union(*(_units(table.columns[i]) for i in amounts)))


def _mostly(table: Table, column: int, test: Callable[[str], object]) -> bool:
    filled = [text for text in table.texts(column) if text == "Na" or not names_nothing(text)]
    return 2 * sum(bool(test(text)) for text in filled) > len(filled)


def holds_elements(table: Table, column: int) -> bool:
    return _mostly(table, column, symbol_of)


def _words(header: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+|%", header)


def _is_amount_word(word: str) -> bool:
    return word.casefold() in _AMOUNT_WORDS and word not in ("W", "At")


def _units(header: str) -> set[str]:
    return {_UNITS[word.casefold()] for word in _words(header) if _is_amount_word(word) and word.casefold() in _UNITS}


def _stem(header: str) -> list[str]:
    return [word.casefold() for word in _words(header) if not _is_amount_word(word) and word.casefold() not in _FILLERS]


def _find_pairs(table: Table, free: list[int]) -> list[tuple[int, int]]:
    names = table.columns
    # A sparse column, such as the fifth additive, is judged with the others of its role. Misspelt symbols count.
    roles = {role(names[i]) for i in free if _mostly(table, i, lambda text: symbol_of(text) or _SHORT.fullmatch(text))}
    elements = [i for i in free if role(names[i]) in roles and not _mostly(table, i, _NUMERIC.match)]
    stems = {i: _stem(names[i]) for i in free if i not in elements and any(map(_is_amount_word, _words(names[i])))}
    offers = []
    for element in elements:
        stem = _stem(names[element])
        number = [word for word in stem if word.isdigit()]
        for amount, rest in stems.items():
            beside = abs(amount - element) == 1
            if rest == stem or (rest == number and (number or beside)) or (not rest and beside):
                # `M2_mol%` goes before `M2_mol`, and the column to the right before the one to the left.
                offers.append((rest != stem, "%" not in names[amount], abs(amount - element - 0.5), element, amount))
    pairs: dict[int, int] = {}
    for *_, element, amount in sorted(offers):
        if element not in pairs and amount not in pairs.values():
            pairs[element] = amount
    paired_roles = {role(names[element]) for element in pairs}
    for element in elements:
        if element not in pairs and role(names[element]) in paired_roles and holds_elements(table, element):
            raise InputError(
                f"{table.path}, row {table.header_row}: no amount column goes with '{names[element]}'. "
                f"Name it like the others, such as '{names[element]} wt%'."
            )
    paired_stems = [_stem(names[element]) for element in pairs]
    kinds = {re.sub(r"\d", "", names[amount]) for amount in pairs.values()}
    for amount in stems.keys() - pairs.values():
        alike = re.sub(r"\d", "", names[amount]) in kinds and stems[amount] and stems[amount] not in paired_stems
        if alike and _mostly(table, amount, _NUMERIC.match):
            raise InputError(
                f"{table.path}, row {table.header_row}: no element column goes with '{names[amount]}'. Add it."
            )
    return sorted(pairs.items())


def _find_labels(table: Table, free: list[int]) -> Labels | None:
    best, most = None, 0
    for column in free:
        texts = Counter(text for text in table.texts(column) if text)
        count, units, supports = 0, _units(table.columns[column]), set()
        for text in (text for text in texts if not text.replace(".", "").isdigit()):
            try:
                label = parse_label(text)
            except ValueError:
                continue
            # Sample codes such as 12B would otherwise pass for labels.
            if label.parts and (len(label.parts) > 1 or re.search("[(/%]", text)):
                count += texts[text]
                units |= label.units
                supports.add(label.support)
        if count > most and 2 * count >= texts.total():
            best, most = Labels(table, column, frozenset(units), frozenset(supports)), count
    return best


def _find_own(table: Table, free: list[int], bare: bool) -> dict[str, int]:
    """Columns named after an element; without `bare`, only those that also state a unit."""
    written: dict[int, str] = {}
    for column in free:
        words = _words(table.columns[column])
        rest = [word for word in words if not _is_amount_word(word)] or [word for word in words if word == "w"]
        if len(rest) == 1 and symbol_of(rest[0]) not in {None, *_NOBLE_GASES} and (bare or _units(" ".join(words))):
            written[column] = rest[0]
    # Where letter case is kept, CO is not cobalt.
    if not bare or any(len(word) == 2 and word in INDEX for word in written.values()):
        written = {column: word for column, word in written.items() if word in INDEX or len(word) > 2}
    found = defaultdict(list)
    for column, word in written.items():
        # A sparse column counts whatever it holds, so that a mistyped amount is reported.
        if _mostly(table, column, _NUMERIC.match) or 2 * sum(map(names_nothing, table.texts(column))) >= len(table):
            found[str(symbol_of(word))].append(column)
    for symbol, columns in found.items():
        if len(columns) > 1:
            listed = " and ".join(f"'{table.columns[column]}'" for column in columns)
            raise InputError(f"{table.path}: {listed} could each be the amount of {symbol}. Name one with --ignore.")
    own = {symbol: columns[0] for symbol, columns in found.items()}
    if len(own) == 1 and len(next(iter(own))) == 1 and not _units(table.columns[next(iter(own.values()))]):
        return {}  # a lone `B` or `Y` is seldom an element
    _refuse_outcomes(table, own)
    return own


def _refuse_outcomes(table: Table, own: dict[str, int]) -> None:
    """A column `Y` that is filled throughout may be a yield, and must not slip in as yttrium."""

    def numbers(column: int) -> np.ndarray:
        cells = (text.replace(",", ".") for text in table.texts(column))
        return np.array([float(text) if re.fullmatch(r"[0-9]*\.?[0-9]+", text) else 0.0 for text in cells])

    for symbol in sorted(own.keys() & _OTHER_MEANINGS.keys()):
        name, amounts = table.columns[own[symbol]], numbers(own[symbol])
        if _units(name) or np.mean(amounts > 0) < 0.7:
            continue
        if usual_total(sum((numbers(column) for column in own.values()), np.zeros(len(table)))) is None:
            raise InputError(
                f"{table.path}: column '{name}' could be the element {symbol} or {_OTHER_MEANINGS[symbol]}. "
                f"If it is the element, put its unit in the header ('{symbol} wt%'); if not, add --ignore '{name}'."
            )


def usual_total(totals: np.ndarray) -> float | None:
    """100 or 1, if the amounts of nearly every row add up to that. Bare supports do not count."""
    totals = totals[totals > 0] if totals.any() else totals
    return next((whole for whole in (100.0, 1.0) if np.mean(np.abs(totals / whole - 1) < 0.015) >= 0.9), None)
