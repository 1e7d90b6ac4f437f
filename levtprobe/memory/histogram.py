"""How many training pairs of each domain have each best-match similarity. Its size does not grow with the corpus."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from levtprobe.errors import InputError
from levtprobe.files.reading import iter_lines
from levtprobe.files.writing import write_lines

HISTOGRAM_FILE = "train.tm.histogram"

Histogram = Counter[tuple[str, float]]  # The number of pairs, by domain and similarity.


def write_histogram(data_directory: Path, domains: Iterable[str], similarities: Iterable[float]) -> None:
    histogram = Counter(zip(domains, map(float, similarities), strict=True))
    rows = (f"{domain}\t{similarity!r}\t{count}" for (domain, similarity), count in sorted(histogram.items()))
    write_lines(data_directory / HISTOGRAM_FILE, rows)


def read_histogram(data_directory: Path) -> Histogram:
    path = data_directory / HISTOGRAM_FILE
    if not path.is_file():
        raise InputError(
            f"{data_directory} has no {HISTOGRAM_FILE}, the similarities of its training set. Run `levtprobe prepare "
            "--matches` on the corpus, with a new output directory. Earlier releases did not write that file."
        )
    try:
        rows = (line.rsplit("\t", 2) for line in iter_lines(path))
        return Counter({(domain, float(similarity)): int(count) for domain, similarity, count in rows})
    except ValueError:
        raise InputError(f"{path} is damaged. Copy it again, or rerun `levtprobe prepare --matches`.") from None
