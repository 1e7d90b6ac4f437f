"""The measured figures that the findings cite, and the error rate that their intervals share."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from levtprobe.report.outline import Experiment
from levtprobe.report.tables.captions import table_name
from levtprobe.report.tables.table import PrintedTable
from levtprobe.results.effects import Effect
from levtprobe.results.layout import Column, Key
from levtprobe.results.significance import SIGNIFICANCE, Estimate
from levtprobe.results.statistics import Interval


@dataclass
class TestFamily:
    """Tests that share half of the error rate, by Bonferroni's correction.

    The comparisons between systems are one family, and all other tests are the second. So running further probes
    does not widen the headline's intervals.
    """

    __test__ = False  # Not a pytest class.

    test_count: int = 0

    def add_test(self, candidate: Estimate | None, baseline: Estimate | float | None) -> "EffectTest | None":
        """Return the test of `candidate` minus `baseline`, or None if either is missing or undefined."""
        effect = None if candidate is None or baseline is None else Effect.between(candidate, baseline)
        if effect is None:
            return None
        self.test_count += effect.standard_error is not None
        return EffectTest(effect, self)


@dataclass(frozen=True)
class EffectTest:
    """Read `interval` only after every test has been added to `family`."""

    effect: Effect
    family: TestFamily

    @cached_property
    def interval(self) -> Interval | None:
        return self.effect.compute_interval(SIGNIFICANCE / 2 / max(1, self.family.test_count))

    @property
    def sign(self) -> int:
        """1 or -1 if the interval lies above or below zero, and 0 if it does not."""
        return (self.interval[0] > 0) - (self.interval[1] < 0) if self.interval else 0

    def format_effect(self, column: Column, shift: float | None = None) -> str:
        """Return the signed effect and its interval, or, with a `shift`, the unsigned values that it leads to."""
        numbers = (self.effect.value, *(self.interval or ()))
        value, *limits = (column.show(number + (shift or 0), signed=shift is None) for number in numbers)
        return f"{value} [{', '.join(limits)}]" if limits else value


@dataclass(frozen=True)
class Evidence:
    """One experiment's estimates on the whole test set, for the systems that are not in `excluded_labels`."""

    experiment: Experiment
    excluded_labels: Collection[str]
    estimates: dict[str, dict[Key, Estimate]] = field(default_factory=dict, init=False)  # By label.

    def __post_init__(self) -> None:
        layout = self.experiment.comparison.layout
        keys = {("default", column.metric) for column in layout.scores[:1] if layout.headline}
        for question in layout.questions:
            variants = (condition for row in question.variants for condition in (row.condition, row.against))
            keys |= {(str(name), question.column.metric) for name in (question.condition, question.against, *variants)}
        for claim in layout.claims:
            keys |= {
                (str(name), claim.column.metric) for name in (claim.against, *(row.condition for row in claim.rows))
            }
        for result in self.experiment.comparison.shown if keys else ():
            if result.system.label not in self.excluded_labels:
                self.estimates[result.system.label] = {
                    (condition, metric): estimate
                    for (condition, _, metric), estimate in result.estimates(keys, ()).items()
                    if estimate.value is not None
                }

    def find_table(self, name: str, column: Column) -> PrintedTable | None:
        """Return the probe's table with this `name`, if it shows the metric of `column`."""
        tables = (table for table in self.experiment.tables if table.name == table_name(self.experiment.name, name))
        return next(
            (t for t in tables if any(cell.column and cell.column.metric == column.metric for cell in t.cells)), None
        )

    def test_condition(self, family: TestFamily, label: str, key: Key, against: str | float) -> EffectTest | None:
        """Test the value at `key` against a number, or against another condition of the same system."""
        estimates = self.estimates[label]
        return family.add_test(
            estimates.get(key), estimates.get((against, key[1])) if isinstance(against, str) else against
        )
