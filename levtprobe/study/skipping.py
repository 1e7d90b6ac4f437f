"""Which probes cannot run on which systems, and how that is told to the user."""

from collections import defaultdict
from collections.abc import Iterator

from levtprobe.errors import InputError
from levtprobe.probes.base import Probe
from levtprobe.results.result import OUTPUTS, SystemInfo
from levtprobe.study.system import System

_LACKS = {
    "model": "cannot be run",
    "rounds": "has no rounds",
    "first-length": "predicts no length",
    "gap-filling": "does not fill gaps",
    "removal": "neither deletes nor masks tokens",
    "revision": "cannot revise a given sentence",
}


class Skipped:
    def __init__(self) -> None:
        # Their dictionaries with values of None are ordered sets.
        self._unsuited: dict[str, dict[str, None]] = defaultdict(dict)  # The probes' names, by system.
        self._lacking: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)  # The systems, by probe and reason.
        self._reasons: dict[str, str] = {}
        self._running: set[str] = set()

    def allows(self, probe: Probe, system: System, info: SystemInfo) -> bool:
        """Whether the probe can run on the system. If not, the reason is recorded."""
        label, kind = info.series or info.label, "a file of outputs" if info.arch == OUTPUTS else info.arch
        named = label if label == kind else f"{label} ({kind})"
        if missing := [need for need in probe.needs if need not in system.offers]:
            self._unsuited[named][probe.name] = None
            lack = _LACKS.get(missing[0], f"has no {missing[0]} stage")
            self._reasons.setdefault(probe.name, f"{named} {lack}")
        elif reason := probe.lacks(system):
            self._lacking[probe.name, reason][label] = None
            self._reasons[probe.name] = reason
        else:
            self._running.add(probe.name)
            return True
        return False

    def refuse_probes_that_never_run(self) -> None:
        for name, reason in self._reasons.items():
            if name not in self._running:
                raise InputError(f"{name} cannot run: {reason}.")

    def lines(self) -> Iterator[str]:
        """One line for each system that some probes do not suit, and one for each input that a probe lacks."""
        for system, names in self._unsuited.items():
            yield f"Skipped for {system}, as not applicable: {', '.join(names)}."
        for (name, reason), labels in self._lacking.items():
            systems = f" for {', '.join(labels)}" if name in self._running else ""
            yield f"Skipped {name}{systems}: {reason}."
