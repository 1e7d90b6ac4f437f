"""Where the bundled models and the bundled sample are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent

MODEL_NAMES = ("levt", "levt-kd", "levt-tm", "levt-kd-tm", "cmlm", "teacher")
# Users often give these names to their own models, so a model of that name in the current folder comes first.
COMMON_NAMES = ("levt-kd-tm", "cmlm", "teacher")
# A wheel carries the models inside the package; a checkout keeps them beside it.
MODELS = _PACKAGE / "checkpoints" if (_PACKAGE / "checkpoints").is_dir() else _PACKAGE.parent / "checkpoints"

SAMPLE_SOURCE = _PACKAGE / "sample" / "sample.en"
SAMPLE_REFERENCE = _PACKAGE / "sample" / "sample.fr"
SAMPLE_DOMAINS = _PACKAGE / "sample" / "sample.domain"
SAMPLE_MATCHES = _PACKAGE / "sample" / "sample.tm.fr"
SAMPLE_MATCH_SOURCES = _PACKAGE / "sample" / "sample.tm.en"
SAMPLE_NOTE = "the bundled sample, a small model-written demonstration"
