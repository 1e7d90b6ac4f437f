"""`tm-matches` on a prepared training set, computed from the counts that `prepare --matches` stored."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from levtprobe.errors import InputError
from levtprobe.files.hashing import digest
from levtprobe.memory.histogram import HISTOGRAM_FILE, read_histogram
from levtprobe.probes.base import Probe
from levtprobe.probes.common.layouts import BANDS, band
from levtprobe.probes.registry import layout_of
from levtprobe.results.measurements import Measurements
from levtprobe.results.result import DataInfo, Result, SystemInfo
from levtprobe.results.store import Store
from levtprobe.text.printable import as_unicode
from levtprobe.train.data import read_manifest

_NOTE = "These shares count every training pair, so they have no interval. A source is never its own match."


def store_training_matches(probe: Probe, data_directory: Path, seed: int, store: Store) -> Result:
    """Store and return the result of `probe`, a `TmMatches`, without reading a sentence."""
    histogram = read_histogram(data_directory)
    pair_count = sum(counts["train"] for counts in read_manifest(data_directory).provenance["pairs"].values())
    if histogram.total() != pair_count:
        raise InputError(
            f"{data_directory / HISTOGRAM_FILE} counts {histogram.total():,} pairs, and the training set has "
            f"{pair_count:,}. Copy it again, or rerun `levtprobe prepare --matches`."
        )
    band_counts = defaultdict[str, Counter[str]](Counter)
    for (domain, similarity), count in histogram.items():
        band_counts[domain][band(similarity)] += count
    rows = {
        (f"match-{name}", "share"): np.array(
            [(index, counts[name], counts.total()) for index, counts in enumerate(band_counts.values())], np.float64
        )
        for name in BANDS
    }
    domains = list(band_counts) if len(band_counts) > 1 else None
    data_name = as_unicode(f"the train split of {data_directory.resolve().name}")
    result = Result(
        probe.name,
        SystemInfo("memory"),
        DataInfo(digest(list(histogram.items())), data_name, pair_count),
        seed,
        {},
        title=probe.title,
        caption=probe.caption,
        layout=layout_of(probe),
        notes=(_NOTE,),
    )
    return store.save(result, Measurements(rows, {"share": "ratio"}, domains=domains, is_census=True))
