"""Names beside the points of a figure, placed so that they cover nothing."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from catsieve.report.style import SMALL_PT

MOST_NAMES = 30
_DISTANCES_PT = (4, 12, 20, 30, 42)
# All slant, since a level or upright leader would read as an error bar.
_DIRECTIONS = [(right * x, up * y) for x, y in ((0.8, 0.6), (1, 0.25), (0.3, 1)) for right in (1, -1) for up in (1, -1)]
_LEADER = {"arrowstyle": "-", "linewidth": 0.4, "color": "0.5", "shrinkA": 0, "shrinkB": 2.5}


def name_points(
    axes: Axes, points: Sequence[tuple[float, float, str]], lines: Sequence[np.ndarray] = (), **style: Any
) -> None:
    """Put each name at the nearest free place around its point, off the `lines`. One that finds none is left out."""
    if len(points) > MOST_NAMES:
        return
    axes.figure.draw_without_rendering()  # type: ignore[union-attr]
    pixels = axes.transData.transform([point[:2] for point in points])
    marks, names = [Bbox([pixel - 3.5, pixel + 3.5]) for pixel in pixels], list[Bbox]()
    paths = [Path(axes.transData.transform(line)) for line in lines]
    for (x, y, name), pixel in zip(points, pixels, strict=True):
        text = axes.text(x, y, name, fontsize=SMALL_PT)
        half = np.array(text.get_window_extent().size) / 2 + 1
        text.remove()
        for far_pt, direction in product(_DISTANCES_PT, np.array(_DIRECTIONS)):
            anchor = pixel + far_pt * direction * axes.figure.dpi / 72
            centre = anchor + np.sign(direction) * half
            box, leader = Bbox([centre - half, centre + half]), Path([pixel, anchor])
            if box.count_overlaps(marks + names) or axes.bbox.count_contains(box.corners()) < 4:
                continue
            crossed = [*((path, box) for path in paths), *((leader, other) for other in names)]
            if any(path.intersects_bbox(other, filled=False) for path, other in crossed):
                continue
            right, up = np.sign(direction)
            arrow = _LEADER | {"relpos": ((1 - right) / 2, (1 - up) / 2), "patchA": None}
            axes.annotate(
                name,
                (x, y),
                far_pt * direction,
                textcoords="offset points",
                arrowprops=arrow if far_pt > _DISTANCES_PT[0] else None,
                ha="left" if right > 0 else "right",
                va="bottom" if up > 0 else "top",
                fontsize=SMALL_PT,
                **style,
            )
            names.append(box)
            paths.append(leader)
            break


def error_bars(x: Sequence[float], y: Sequence[float], x_sigmas: Any, y_sigmas: Any) -> list[np.ndarray]:
    """The lines that `name_points` must keep off."""
    centres, sigmas = np.column_stack([x, y]), np.nan_to_num(np.array([x_sigmas, y_sigmas], dtype=float)).T
    return [np.array([at - arm, at + arm]) for at, sigma in zip(centres, sigmas, strict=True) for arm in np.diag(sigma)]
