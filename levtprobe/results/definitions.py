"""On one test set, a system's label or a metric's name means what it was last declared to be."""

import logging
from collections.abc import Sequence

from levtprobe.errors import counted
from levtprobe.results.result import FROM_MATCHES, Result, SystemInfo

log = logging.getLogger(__name__)


def get_system_definitions(system: SystemInfo) -> dict[str, str]:
    """A series has none, because a run that was trained again is drawn as another curve."""
    if not system.model or system.series is not None:
        return {}
    label = system.label.removesuffix(FROM_MATCHES) if system.matches else system.label
    return {f"system {label}": system.seed_group or system.model}


def get_metric_key(name: str) -> str:
    return f"metric {name}"


def drop_superseded(results: Sequence[Result]) -> list[Result]:
    """Return the results whose definitions are all the latest. Those without `defined_at` supersede nothing."""
    latest: dict[tuple[str, str], str] = {}
    for result in sorted(results, key=lambda result: result.defined_at):
        if result.defined_at:
            latest |= {(result.data.hash, name): value for name, value in result.definitions.items()}
    current = []
    superseded: dict[str, list[Result]] = {}
    for result in results:
        changed = (
            name for name, value in result.definitions.items() if latest.get((result.data.hash, name), value) != value
        )
        if name := next(changed, None):
            superseded.setdefault(name, []).append(result)
        else:
            current.append(result)
    current_keys = {(result.probe, result.data.hash, result.system.label) for result in current}
    for name, outdated in superseded.items():
        missing = [
            result for result in outdated if (result.probe, result.data.hash, result.system.label) not in current_keys
        ]
        if missing:
            probes = ", ".join(dict.fromkeys(result.probe for result in missing))
            labels = ", ".join(dict.fromkeys(result.system.label for result in missing))
            log.warning(
                f"Leaving out {counted(len(missing), 'result')} of an earlier definition of the {name}. "
                f"Run {probes} again for {labels}."
            )
    return current
