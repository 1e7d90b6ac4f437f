"""A result: one probe's measurements of one system, and everything that identifies them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

from levtprobe.files.hashing import digest
from levtprobe.results.layout import Layout
from levtprobe.results.measurements import Address, Keys
from levtprobe.results.output_check import OutputCheck
from levtprobe.results.significance import Estimate
from levtprobe.results.training import Training

OUTPUTS = "outputs"  # The architecture of a system that was given as a file.
FROM_MATCHES = "+tm"  # It ends the label of a model that starts from the matches.


@dataclass(frozen=True)
class SystemInfo:
    """A model with its start and its decoding options, or a file of outputs."""

    label: str
    model: str = (
        ""  # The model's fingerprint, or the file's hash. It is empty for a probe that measures the data alone.
    )
    vocabulary: str = ""  # The text pipeline's fingerprint. Token counts compare only if it is the same.
    matches: str = ""  # A hash of the matches that it starts from, if it does.
    arch: str = ""
    options: dict[str, Any] = field(default_factory=dict)  # The decoding options that differ from the defaults.
    updates: int | None = None
    series: str | None = None  # The training run that the checkpoint belongs to.
    copy: int = 0  # It tells apart two systems that differ only in their labels.
    seeds: int = 1  # How many seeds its label stands for. Each is stored as a result of its own.
    seed_group: str = ""  # A hash of all those seeds' fingerprints.
    training: Training = field(default_factory=Training)
    recipe: dict[str, str] = field(default_factory=dict)  # From `summarize_recipe`.

    @property
    def identity(self) -> str:
        """A seed's label is part of it, because one model may be a seed of several systems."""
        return digest([self.model, self.matches, self.options, self.copy, *([self.label] if self.seed_group else [])])


@dataclass(frozen=True)
class DataInfo:
    hash: str
    name: str
    lines: int
    sample: bool = False
    encoded: bool = False
    distinct_lines: int | None = None  # Lines with different sources. Results before format 3 do not record it.


class Numbers(Protocol):
    """`Measurements`, or the ready-made estimates that format 1 stored."""

    def estimates(self, seed: int, keys: Keys = None, by_domain: Keys = None) -> dict[Address, Estimate]: ...


@dataclass(frozen=True, eq=False)
class Result:
    probe: str
    system: SystemInfo
    data: DataInfo
    seed: int
    settings: dict[str, Any]  # The probe's options, the way of scoring, and hashes of the other inputs that it read.
    title: str = ""
    caption: str = ""
    layout: Layout = field(default_factory=Layout)
    notes: tuple[str, ...] = ()
    versions: dict[str, str] = field(default_factory=dict)  # Of levtprobe's code and the libraries, and the device.
    probe_code: str = ""  # A hash of the probe's own file.
    signatures: dict[str, str] = field(default_factory=dict)  # sacrebleu's, by the label of each metric.
    order: tuple[float, int] = (0.0, 0)  # When the command began, and the system's place in it.
    cut: int = 0  # How many sentences reached the model's last position under some condition.
    warnings: tuple[str, ...] = ()  # What can make its numbers misleading. The findings open with these.
    output_check: OutputCheck | None = None  # Of the system's plain decoding.
    uses_decoding: bool = True  # Whether the system's decoding options apply to the probe.
    # A hash of what each name stood for, such as `system levt` or `metric exact-match`, and when that was declared.
    definitions: dict[str, str] = field(default_factory=dict)
    defined_at: float = 0.0
    details_bytes: int = 0  # The size of the file of per-sentence details.
    # The store fills these in. Numbers are read on demand, so hundreds of results take little memory.
    numbers: Any = field(default=None, repr=False)  # A function that returns `Numbers`.
    details: Any = field(default=None, repr=False)  # A function that yields the details, if there are any.

    @property
    def table(self) -> str:
        """Results may stand side by side only if this hash is the same."""
        return digest([self.probe, self.data.hash, self.seed, self.settings])

    @property
    def key(self) -> str:
        return digest([self.table, self.system.identity])

    def estimates(self, keys: Keys = None, by_domain: Keys = None) -> dict[Address, Estimate]:
        load: Callable[[], Numbers] = self.numbers
        return load().estimates(self.seed, keys, by_domain)


def side_by_side(results: Iterable[Result]) -> list[list[Result]]:
    """One list of results for each table."""
    tables: dict[str, list[Result]] = {}
    for result in results:
        tables.setdefault(result.table, []).append(result)
    return list(tables.values())


def newest_layout(results: Iterable[Result]) -> Layout:
    """If a probe changed between the runs that made one table's results, its newest description is used."""
    return max(results, key=lambda result: result.order).layout
