"""Reading results of format 1, which stored finished estimates and their resamples, and no description of tables."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from levtprobe.decode.decoding import changed_options
from levtprobe.results.measurements import ALL_DOMAINS, Address, Keys
from levtprobe.results.result import Result
from levtprobe.results.significance import Estimate, has_interval


@dataclass(frozen=True)
class StoredEstimates:
    found: dict[Address, Estimate]

    def estimates(self, seed: int, keys: Keys = None, by_domain: Keys = None) -> dict[Address, Estimate]:
        def is_wanted(condition: str, domain: str, metric: str) -> bool:
            wanted = keys if domain == ALL_DOMAINS else by_domain
            return wanted is None or (condition, metric) in wanted

        return {address: estimate for address, estimate in self.found.items() if is_wanted(*address)}


def read_result(table: dict[str, Any]) -> Result:
    """The decoding options move to the system."""
    from levtprobe.probes.registry import PROBES

    options, system, environment = table["options"], table["system"], table["environment"]
    kind, table["seed"] = PROBES.get(table["probe"]), options.pop("seed")
    if system["beam"] is not None or (kind and not kind.uses_decoding):
        options = {"precision": options["precision"], "beam": system["beam"]}
    system["options"] = changed_options(options) if system["model"] else {}
    table["signatures"] = {name: environment.pop(name) for name in ("BLEU", "chrF") if name in environment}
    if kind is not None:
        shown = ("BLEU", "chrF") if "metrics" in kind().reads else ("BLEU",) if kind.reports_bleu else ()
        table["signatures"] = {name: text for name, text in table["signatures"].items() if name in shown}
    return msgspec.convert(table | {"versions": environment}, Result)


def read_numbers(path: Path) -> StoredEstimates:
    """Format 1 stored an interval however few the sentences were. Such an interval does not hold, so it is left out."""
    rows, found = json.loads(path.read_bytes())["estimates"], {}
    for row, resamples in zip(rows, np.load(path.with_suffix(".npy")), strict=True):
        condition, domain, metric, value, low, high, n, lines = row
        whole, bare = Estimate(value, low, high, n, lines, resamples), Estimate(value, None, None, n, lines)
        found[condition, domain, metric] = whole if has_interval(n) else bare
    return StoredEstimates(found)
