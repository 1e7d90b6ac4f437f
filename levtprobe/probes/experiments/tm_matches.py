"""How close the translation memory comes."""

from levtprobe.probes import base
from levtprobe.probes.base import Column, Row, Table
from levtprobe.probes.common import layouts

SHARE = Column.percent("share", "Share")


class TmMatches(base.Probe):
    name = "tm-matches"
    title = "Translation-memory matches"
    caption = (
        "Each column is the share of sentences whose best match falls in that band of similarity. Similarity is 1 "
        "minus the edit distance over the longer length, counted in source words."
    )
    from_matches = False
    needs = ()
    needs_model = uses_decoding = reports_bleu = False
    reads = ("similarities",)

    def lacks(self, system: base.System) -> str | None:
        if system.data.test.similarities is None:
            return "it needs similarities; give --tm-scores or --memory-src, or run it alone for --split train"
        return None

    def conditions(self, system: base.System) -> base.Conditions:
        return {}

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        assert line.similarity is not None
        for name in layouts.BANDS:
            yield f"match-{name}", "share", layouts.band(line.similarity) == name

    def tables(self) -> base.Tables:
        rows = [Row(f"match-{band}", f"{label} (%)") for band, label in layouts.BANDS.items()]
        yield Table(rows, [SHARE], "domains-and-all")
