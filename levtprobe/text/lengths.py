"""How long a target is, given its source's length."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class LengthFit:
    """Target tokens as `ratio * source`, or as `slope * source + intercept`."""

    ratio: float
    slope: float
    intercept: float
    r_squared: float | None = None  # Of the regression. None if it is undefined, or was not stored.

    @classmethod
    def fit(cls, source_lengths: ArrayLike, target_lengths: ArrayLike) -> "LengthFit":
        """The ratio of the two totals, and the least-squares line. The sources must hold at least one token."""
        x, y = np.asarray(source_lengths, np.float64), np.asarray(target_lengths, np.float64)
        ratio = float(y.sum() / x.sum())
        spread = x - x.mean()
        slope = float(spread @ y / (spread @ spread)) if spread.any() else ratio
        r_squared = float(slope**2 * x.var() / y.var()) if spread.any() and y.var() else None
        return cls(ratio, slope, float(y.mean() - slope * x.mean()), r_squared)

    def describe(self) -> str:
        r_squared = "" if self.r_squared is None else f" with R² {self.r_squared:.3f}"
        return f"ratio {self.ratio:.4f}, regression {self.slope:.4f}x{self.intercept:+.3f}{r_squared}"


PAPER_FIT = LengthFit(ratio=1.06, slope=0.726, intercept=10.2, r_squared=0.754)
