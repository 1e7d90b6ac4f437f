"""Upgrading a result of format 1 or 2 in memory. Its measurements and its files stay as they are."""

from dataclasses import fields, replace

import msgspec

from levtprobe.results.definitions import get_metric_key, get_system_definitions
from levtprobe.results.layout import BLEU, Column
from levtprobe.results.result import Result

_DEFAULT_SCORES = BLEU, Column("chrf", "chrF", best="highest")


def upgrade_result(result: Result, is_built_in: bool) -> Result:
    """A built-in probe describes its tables afresh, which replaces its stored claims. A plugin keeps its own."""
    from levtprobe.probes.registry import PROBES, build_layout

    metric_names = result.settings.get("metrics") or ()
    definitions = get_system_definitions(result.system) | dict.fromkeys(map(get_metric_key, metric_names), "unknown")
    result = replace(result, definitions=definitions)
    probe_class = PROBES.get(result.probe)
    if probe_class is None or not is_built_in or "class" in result.settings:
        return result
    options = {
        field.name: result.settings[field.name] for field in fields(probe_class) if field.name in result.settings
    }
    probe = msgspec.convert(options, probe_class)
    columns = {column.metric: column for table in result.layout.tables for column in table.columns}
    scores = [columns[name] for name in metric_names if name in columns] or _DEFAULT_SCORES
    layout = build_layout(probe, scores)
    return replace(result, title=probe.title, caption=probe.caption, layout=layout, uses_decoding=probe.uses_decoding)
