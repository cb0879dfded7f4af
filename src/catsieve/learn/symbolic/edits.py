"""Forecast some hundred thousand edits of a formula in one matrix product, and offer the most promising.

To first order, adding c·t + d at a node changes the prediction by (c·t + d) times the slope at that node. So the gain
from every term t of a stock, with c, d and the formula's other constants all refitted, is a linear regression.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

import numpy as np

from catsieve.learn.symbolic.fitting import Data, Program
from catsieve.learn.symbolic.terms import Stock, Term
from catsieve.learn.symbolic.trees import (
    ADD,
    COS,
    DIV,
    EXP,
    LOG,
    MUL,
    POW,
    SIN,
    SQRT,
    SQUARE,
    TANH,
    Tokens,
    name_constants,
    subtree_end,
)


class Link(NamedTuple):
    """An invertible function h: a node v is edited as h(u + c·t + d), where h(u) = v, or replaced by h(c·t + d)."""

    outer: Tokens
    inner: Tokens
    invert: Callable[[Any], Any]
    slope: Callable[[Any], Any]
    """dh/du, in terms of v."""


_PLAIN = Link((), (), lambda v: v, np.ones_like)
_LINKS = (
    *[_PLAIN] * 6,
    *[Link((DIV, 1.0), (DIV, 1.0), np.reciprocal, lambda v: -v * v)] * 4,
    *[Link((EXP,), (LOG,), np.log, lambda v: v)] * 2,
    *[Link((SQRT,), (SQUARE,), np.square, lambda v: 0.5 / v)] * 2,
    Link((SQUARE,), (SQRT,), np.sqrt, lambda v: 2 * np.sqrt(v)),
    Link((DIV, 1.0, SQRT), (DIV, 1.0, SQUARE), lambda v: v**-2, lambda v: -0.5 * v**3),
    Link((DIV, 1.0, SQUARE), (DIV, 1.0, SQRT), lambda v: v**-0.5, lambda v: -2 * v**1.5),
    Link((LOG,), (EXP,), np.exp, lambda v: np.exp(-v)),
)


@dataclass
class Site:
    """A place and a way to edit: `target` is to be explained by `weight`·(c·t + d) and the rows of `others`."""

    target: np.ndarray
    weight: np.ndarray
    others: np.ndarray
    build: Callable[[Tokens], Tokens]
    """The new formula, from the tokens of c·t + d."""
    replaces: bool
    growth: int


class Editor:
    """One formula, with its values and slopes at every node on the rows of `data`."""

    def __init__(self, data: Data, tokens: Tokens, rng: Random) -> None:
        self.data, self.tokens, self.rng = data, tokens, rng
        tree, values = name_constants(tokens, share=False)
        program = Program(tree, data.columns, every_slope=True)
        self.residual = (data.y - program.run(values)) * data.weight
        self.values = [node + np.zeros_like(data.y) for node in program.nodes]
        self.slopes = program.slopes(data.weight)
        self.constants = np.array([i for i, _ in program.slots], dtype=int)
        self.jacobian = np.array([self.slopes[i] for i in self.constants]).reshape(-1, len(data.y))
        self.variables: list[Term] = [((symbol,), column) for symbol, column in data.columns.items()]
        self.parts: list[Term] = [
            (tokens[i : subtree_end(tokens, i)], self.values[i]) for i, v in enumerate(program.nodes) if np.ndim(v)
        ]

    def suggest(self, stocks: list[Stock], sites: int, most: int) -> Iterator[Tokens]:
        """The best edits at `sites` random sites: the best of each site first."""
        drawn = [site for _ in range(sites) if (site := self._site())]
        terms = [term for stock in stocks for term in stock.terms]
        if not drawn or not terms:
            return
        forecasts = _forecast(drawn, stocks)
        sizes = np.concatenate([stock.sizes for stock in stocks])
        # What a node must gain varies, so that some rounds go for accuracy and others for brevity.
        price = self.rng.choice((0.01, 0.03, 0.1))
        scores = np.log(forecasts) + price * (sizes + np.array([[site.growth] for site in drawn], dtype=np.float32))
        picks = scores.argmin(axis=1)
        best = scores[np.arange(len(drawn)), picks]
        offered = set()
        for i in np.argsort(best):
            # Sites that differ only in spelling forecast the same error.
            mark = picks[i], round(float(np.log(forecasts[i, picks[i]])), 2), drawn[i].replaces
            if mark not in offered:
                offered.add(mark)
                yield from self._realise(drawn[i], terms[picks[i]])
                if len(offered) == most:
                    return

    def with_powers(self) -> Tokens:
        """A random node times the product of whole or half powers of the variables that fits best."""
        i = self._node()
        end = subtree_end(self.tokens, i)
        positive = [v for v in self.variables if v[1].min() > 0]
        positive = self.rng.sample(positive, min(len(positive), 10))
        logs, weight = [np.log(v[1]) for v in positive], self.slopes[i] * self.values[i]
        ratio = 1 + self.residual / weight
        usable = np.isfinite(ratio) & (ratio > 0)
        # Between relative and absolute errors: the first suit a poor formula, the second a good one.
        trust = np.where(usable, np.abs(weight * ratio) ** self.rng.random(), 0)
        design = np.array([*logs, np.ones_like(weight), *np.nan_to_num(self.jacobian / weight)]) * trust
        powers = _solve(
            design[: len(logs) + 1] if self.rng.random() < 0.5 else design, np.log(ratio + ~usable * 9) * trust
        )
        powers = powers[: len(logs)]
        if self.rng.random() < 0.7:
            step = self.rng.choice((1.0, 1.0, 0.5)) * self.rng.choice((1.0, np.abs(powers).max(initial=1e-9)))
            powers = np.round(powers / step) * (0.5 if step == 0.5 else 1.0)
        node, shift = self.tokens[i:end], np.zeros_like(weight)
        for (variable, _), log, power in zip(positive, logs, powers, strict=True):
            if abs(power) > 0.05:
                node, shift = (MUL, *node, POW, *variable, float(power)), shift + power * log
        scale = float(np.exp(np.median((np.log(ratio) - shift)[usable]))) if usable.any() else 1.0
        return (*self.tokens[:i], MUL, scale, *node, *self.tokens[end:])

    def shaken(self) -> Tokens:
        """A random node made constant, or put through a function on the scale of its values."""
        i, rng = self._node(), self.rng
        end = subtree_end(self.tokens, i)
        node, mean = self.tokens[i:end], float(self.values[i].mean())
        size = float(np.abs(self.values[i]).max()) / rng.uniform(0.3, 2) + 1e-100
        new = rng.choice(
            [
                *[(mean,)] * 4,
                (MUL, size, rng.choice((SIN, TANH)), MUL, 1 / size, *node),
                (MUL, size, ADD, -1.01, EXP, MUL, 1 / size, *node),
                (MUL, -size, ADD, -1.01, EXP, MUL, -1 / size, *node),
                (MUL, size, LOG, ADD, 1.01, MUL, 1 / size, *node),
                (MUL, size, rng.choice((SIN, COS)), *node),
                (POW, *node, 1.01),
                (ADD, *node, 0.01 * size),
                (DIV, *node, ADD, 1.01, MUL, 0.1 / size, *node),
            ]
        )
        return self.tokens[:i] + new + self.tokens[end:]

    def _node(self) -> int:
        return 0 if self.rng.random() < 0.15 else self.rng.randrange(len(self.tokens))

    def _site(self) -> Site | None:
        rng, i = self.rng, self._node()
        end = subtree_end(self.tokens, i)
        before, node, after = self.tokens[:i], self.tokens[i:end], self.tokens[end:]
        value, slope, link = self.values[i], self.slopes[i], rng.choice(_LINKS)
        # The edit may come with a factor: a variable or a piece of the formula, above or below the line.
        prefix: Tokens = ()
        factor: Any = 1.0
        if rng.random() < 0.5:
            tokens, factor = rng.choice(self.variables if rng.random() < 0.6 else self.parts or self.variables)
            prefix = (MUL, *tokens)
            if rng.random() < 0.35:
                prefix, factor = (MUL, DIV, 1.0, *tokens), 1 / factor
        kind = rng.random()
        if kind < 0.3:
            wanted = (value + self.residual / slope) / factor
            sign = float(np.sign(np.median(wanted)))
            weight = sign * slope * factor * link.slope(sign * wanted)
            target = weight * link.invert(sign * wanted)
            lost = ~np.isfinite(target)
            if lost.mean() > 0.1:
                return None
            weight[lost], target[lost] = 0, self.residual[lost]
            outside = self.jacobian[(self.constants < i) | (self.constants >= end)]
            outside = outside if link is _PLAIN and rng.random() < 0.5 else outside[:0]
            head, growth = (*before, MUL, sign, *prefix, *link.outer), len(prefix) + len(link.outer) - len(node)
            site = Site(target, weight, outside, lambda line: head + line + after, True, growth)
        elif kind < 0.6:
            # The node times h(1 + c·t + d), or for the exponential h(c·t + d).
            start = float(link.invert(np.float64(1)))
            weight = slope * value * factor * link.slope(np.float64(1))
            head, growth = (*before, MUL, *node, *link.outer, ADD, start, *prefix), len(prefix) + len(link.outer) + 1
            site = Site(self.residual, weight, self.jacobian, lambda line: head + line + after, False, growth)
        else:
            sign = float(np.sign(value[0]))
            weight = sign * slope * factor * link.slope(sign * value)
            head = (*before, MUL, sign, *link.outer, ADD, *link.inner, MUL, sign, *node, *prefix)
            growth = len(prefix) + 2 * len(link.outer) + 1
            site = Site(self.residual, weight, self.jacobian, lambda line: head + line + after, False, growth)
        return site if 1e-200 < site.weight @ site.weight < 1e200 and 0 < site.target @ site.target < 1e200 else None

    def _realise(self, site: Site, term: Term) -> Iterator[Tokens]:
        """The edit with starting values for c and d; without d where it adds little."""
        design = np.vstack([site.weight * term[1], site.weight, site.others])
        c, d, *_ = solution = _solve(design, site.target)
        without = np.delete(design, 1, axis=0)
        alone = _solve(without, site.target)
        errors = [np.sum((site.target - s @ rows) ** 2) for s, rows in ((solution, design), (alone, without))]
        # The other constants have not moved yet, so an addition starts small and the fit takes the first step.
        small = 1.0 if site.replaces else 1e-3
        if errors[1] < 1.1 * errors[0]:
            yield site.build((MUL, float(alone[0] * small), *term[0]))
        else:
            yield site.build((ADD, float(d * small), MUL, float(c * small), *term[0]))


def _solve(rows: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Least squares that tolerates dependent rows."""
    size = np.sqrt(np.einsum("ij,ij->i", rows, rows)) + 1e-150
    unit = np.nan_to_num(rows / size[:, None])
    return np.linalg.solve(unit @ unit.T + 1e-10 * np.eye(len(rows)), unit @ target) / size


def _forecast(sites: list[Site], stocks: list[Stock]) -> np.ndarray:
    """The squared error left by each term (columns) at each site (rows)."""
    rows, depth = len(sites[0].target), 1 + max(len(site.others) for site in sites)
    weights = np.array([site.weight for site in sites])
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    basis = np.zeros((len(sites), depth, rows))
    basis[:, 0] = weights
    for block, site in zip(basis, sites, strict=True):
        block[1 : 1 + len(site.others)] = site.others
    basis = np.nan_to_num(basis / np.linalg.norm(basis, axis=2, keepdims=True), posinf=0, neginf=0)
    # Orthonormal rows, but for dependent ones, which the ridge shrinks to nothing.
    basis = np.linalg.inv(np.linalg.cholesky(basis @ basis.transpose(0, 2, 1) + 1e-10 * np.eye(depth))) @ basis
    targets = np.array([site.target for site in sites])[:, None]
    targets -= (targets @ basis.transpose(0, 2, 1)) @ basis
    errors = np.sum(targets**2, axis=2) + 1e-300
    probes = np.concatenate([targets / np.sqrt(errors)[:, None], basis], axis=1) * weights[:, None]
    probes, squares = (np.where(np.abs(a) < 1e-12, 0, a).astype(np.float32) for a in (probes, weights**2))
    shares = []
    for stock in stocks:
        overlap = (probes.reshape(-1, rows) @ stock.unit.T).reshape(len(sites), depth + 1, -1)
        whole = squares @ stock.squared.T
        new = np.maximum(whole - np.einsum("ijk,ijk->ik", overlap[:, 1:], overlap[:, 1:]), 0) + 3e-6 * whole + 1e-30
        shares.append(np.maximum(1 - overlap[:, 0] ** 2 / new, 1e-5))
    return np.hstack(shares) * np.maximum(errors / errors.max(), 1e-20).astype(np.float32)
