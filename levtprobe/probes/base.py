"""What a probe is: options, conditions, measurements, tables, a figure and claims, all in one class."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import Field, dataclass, field
from typing import Any, ClassVar

from levtprobe.decode.condition import BestOf, Condition
from levtprobe.decode.trace import Trace
from levtprobe.errors import InputError
from levtprobe.model.config import HEADS
from levtprobe.results.layout import BLEU, SCORES, Claim, Column, Figure, Plot, Question, Row, Table
from levtprobe.results.measurements import Combination, Observation
from levtprobe.study.line import Line
from levtprobe.study.system import System

__all__ = [
    "BLEU", "SCORES", "Claim", "Column", "Combination", "Figure", "Line", "Plot", "Probe", "Question", "Row",
    "System", "Table",
]  # fmt: skip


# A condition's key is a string, or any hashable value with a `__str__`, such as a named tuple of its settings.
Conditions = Mapping[Any, Condition | BestOf]
Traces = Mapping[Any, Trace]
Observations = Iterable[Observation]
Notes = Iterable[str]
Tables = Iterable[Table]
Claims = Iterable[Claim]
Questions = Iterable[Question]
Trends = Sequence[tuple[Row, Column]]


def option[T](default: T, help: str | None, parse: Callable[[str], Hashable] | None = None) -> T:
    """A probe's field, with the help for its command-line option. With no help, the field has no option.

    `parse` reads the option's text. Without it, the field's type decides, and a tuple is separated by commas.
    """
    value: Any = tuple(default) if isinstance(default, list) else default
    return field(default=value, metadata={"help": help, "parse": parse})


@dataclass(frozen=True)
class Probe:
    """Subclass this as a frozen dataclass. Each field is an option, and is part of each stored result's key."""

    name: ClassVar[str]
    title: ClassVar[str] = ""
    caption: ClassVar[str] = ""

    # What a system must have: stages, or the abilities in `Architecture.offers`. With none, outputs are enough.
    needs: ClassVar[tuple[str, ...]] = HEADS
    needs_model: ClassVar[bool] = True  # If false, it measures the data alone and runs once.
    from_matches: ClassVar[bool] = True  # Whether each model also runs from the matches, as NAME+tm.
    uses_decoding: ClassVar[bool] = True  # Whether the decoding options matter to it.
    reports_bleu: ClassVar[bool] = True  # Whether the way of scoring matters to it.
    explorer: ClassVar[bool] = False  # Whether its details are what the sentence explorer shows.
    headline: ClassVar[bool] = False  # Whether the findings compare the systems by its scores under `default`.
    checks_output: ClassVar[bool] = True  # Whether plain decoding also runs, to detect degenerate output.
    in_all: ClassVar[bool] = True  # Whether `probe all` runs it.
    timed: ClassVar[bool] = False  # If true, its results are never reused, and it runs in one process.
    baseline: ClassVar[str] = ""  # A condition that each system's others are tested against, in place of a system.
    # The optional inputs that it uses. "init", "fit" and "metrics" can be listed too. They are part of a result's key.
    reads: ClassVar[tuple[str, ...]] = ("similarities", "stop_words", "lexicon")
    # The statistic of each metric that is not a mean, a ratio, BLEU or chrF: "count" for a sum, or "auroc".
    statistics: ClassVar[Mapping[str, str]] = {}

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        cls.check_class()
        return super().__new__(cls)

    @classmethod
    def check_class(cls) -> None:
        """Without `@dataclass`, an option stays a `Field` object, and an `if` would take that for true."""
        if any(isinstance(getattr(cls, name, None), Field) for name in dir(cls)):
            raise InputError(f"{cls.__name__} has options, so it needs the decorator @dataclass(frozen=True).")

    def from_init(self) -> "Probe":
        """The probe to run when the user names this one and also gives --init."""
        return self

    def conditions(self, system: System) -> Conditions:
        """The ways in which each sentence is decoded."""
        return {"default": system.condition()}

    def measure(self, line: Line, traces: Traces) -> Observations:
        """Yield (condition, metric, numbers) for one sentence. One number is averaged, and a pair is a ratio.

        A metric named `bleu...` or `chrf...` takes `line.bleu(...)` or `line.chrf(...)`.
        """
        raise NotImplementedError

    def measure_together(self, lines: Sequence[Line], traces: Sequence[Traces]) -> Iterable[Observations]:
        """A probe that runs the model itself overrides this in place of `measure`, and yields each line's numbers.

        It gets a few hundred lines at a time, while nothing else runs.
        """
        raise NotImplementedError

    @property
    def measures_together(self) -> bool:
        return type(self).measure_together is not Probe.measure_together

    def for_system(self, system: System) -> "Probe":
        """The probe with any fields that depend on the system filled in. Each value gets tables of its own."""
        return self

    def other_systems(self) -> Iterable[str]:
        """The labels of the systems whose outputs it reads from `system.others`."""
        return ()

    def combinations(self, system: System) -> Iterable[Combination]:
        """Values that are computed from other values, and not from sentences."""
        return ()

    def tables(self) -> Tables:
        """With no tables, a report shows every value in a plain table and a bar chart."""
        return ()

    def figure(self) -> Figure | None:
        return None

    def claims(self) -> Claims:
        """The statements that the report's findings test on each system."""
        return ()

    def questions(self) -> Questions:
        """Its rows in the findings' table, which holds the questions that the paper asks."""
        return ()

    def trends(self) -> Trends:
        """The values that are drawn against updates for a series of checkpoints. By default, the first few."""
        return ()

    def check(self, system: System) -> None:
        """Raise InputError if an input is wrong for this probe."""

    def lacks(self, system: System) -> str | None:
        """Why the probe cannot run on this system, with the option that would let it."""
        return None

    def notes(self, system: System) -> Notes:
        """What a reader of the table has to know about this system."""
        return ()

    def details(self, line: Line, traces: Traces) -> dict[str, Any] | None:
        """Anything to store for this sentence, as JSON."""
        return None
