"""The peers of benchmark_search.py: Extra-Trees and a BoTorch process, each with expected improvement.

Both get catsieve's cluster and site descriptors (without its guessed energies) and model what a linear trend in
composition and mode leaves. The first batch is random; later ones take the best candidate of 8 different groups.
"""

from collections.abc import Callable

import numpy as np

from catsieve.learn.improvement import expected_improvement
from catsieve.search.replay import Replayer

Model = Callable[[np.ndarray, np.ndarray, np.ndarray, int], tuple[np.ndarray, np.ndarray]]
BATCH = 8
BOTORCH_ROWS, WARM_STEPS = 400, 60
_LABELS = ("mode", "adsorbate", "cluster", "site type", "site class", "ordered neighbours", "fraction")


def extra_trees(x: np.ndarray, y: np.ndarray, new: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.ensemble import ExtraTreesRegressor

    each = [tree.predict(new) for tree in ExtraTreesRegressor(100, random_state=seed).fit(x, y).estimators_]
    return np.mean(each, axis=0), np.std(each, axis=0)


class BoTorch:
    """BoTorch's default process. With `most_rows`, its hyperparameters go on from the last round's, on so many rows."""

    def __init__(self, most_rows: int | None = None) -> None:
        self.most_rows, self.last = most_rows, {}

    def __call__(self, x: np.ndarray, y: np.ndarray, new: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        import torch
        from botorch.fit import fit_gpytorch_mll
        from botorch.models import SingleTaskGP
        from gpytorch.mlls import ExactMarginalLogLikelihood

        def process(rows: np.ndarray) -> SingleTaskGP:
            model = SingleTaskGP(torch.tensor(x[rows]), torch.tensor(y[rows])[:, None])
            model.load_state_dict(self.last, strict=False)
            return model

        torch.manual_seed(seed)
        model = process(np.sort(np.random.default_rng(seed).permutation(len(y))[: self.most_rows]))
        limits = {"options": {"maxiter": WARM_STEPS}} if self.most_rows else {}
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model), optimizer_kwargs=limits)
        if self.most_rows:
            self.last = {name: value.detach() for name, value in model.named_parameters()}
            model = process(np.arange(len(y))).eval()
        with torch.no_grad():
            # Blocks of this size are several times faster than single points or one joint posterior.
            parts = [model.posterior(block) for block in torch.tensor(new).split(256)]
            mean, variance = (torch.cat([getattr(one, name) for one in parts]).ravel() for name in ("mean", "variance"))
        return mean.numpy(), variance.sqrt().numpy()


PEERS: dict[str, Model] = {"extra-trees": extra_trees, "botorch": BoTorch()}


def in_turns(order: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Each group's first, then each one's second, and so on. `group` numbers the group of every row."""
    turn, taken = np.empty(len(order)), np.zeros(group.max() + 1)
    for place, own in enumerate(group[order]):
        turn[place] = taken[own]
        taken[own] += 1
    return order[np.argsort(turn, kind="stable")]


class Peer:
    def __init__(self, replayer: Replayer, model: Model) -> None:
        self.replayer, self.model = replayer, model
        keys, self.rows = list(replayer.row_of), np.array(list(replayer.row_of.values()))
        features = replayer.system.describe(keys)
        column = dict(zip(features.names, features.values.T, strict=True))
        modes = (column["mode"][:, None] == np.unique(column["mode"])).astype(float)
        numbers = [one for name, one in column.items() if not name.startswith(_LABELS) and not name.endswith("_eV")]
        x = np.column_stack([*(one for one in numbers if np.ptp(one) > 1e-6), modes])
        self.x = (x - x.min(axis=0)) / np.ptp(x, axis=0)
        self.trend = np.column_stack([modes, column["composition"]])
        self.group = np.unique([replayer.group_of[key] for key in keys], return_inverse=True)[1]

    def next_batch(self, asked: list[int], seed: int) -> list[int]:
        y = self.replayer.given.energies_eV[self.rows[asked]]
        trend = y.mean() + self.trend @ np.linalg.lstsq(self.trend[asked], y - y.mean())[0]
        mean, sigma = self.model(self.x[asked], y - trend[asked], self.x, seed)
        mean, best = mean + trend, np.full(self.group.max() + 1, np.inf)
        np.minimum.at(best, self.group[asked], y)
        # A group without a result has everything to gain.
        worth = expected_improvement(mean, sigma, np.minimum(best, mean.max() + 100)[self.group], minimise=True)
        order = np.argsort(-worth, kind="stable")
        order = order[~np.isin(order, asked)]
        return order[np.sort(np.unique(self.group[order], return_index=True)[1])[:BATCH]].tolist()

    def calculations(self, seed: int, tolerance_eV: float, most: int) -> float:
        """Until every group has its minimum, to the end of the batch; infinite past `most`."""
        asked = np.random.default_rng(seed).permutation(len(self.rows))[:BATCH].tolist()
        while not np.isfinite(self.replayer.found_after(self.rows[asked], tolerance_eV)).all():
            if len(asked) >= most:
                return np.inf
            asked += self.next_batch(asked, seed)
        return len(asked)
