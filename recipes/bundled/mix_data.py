"""The training data of `levt-kd-tm`: python mix_data.py DATA_WITH_MATCHES OUTPUT

It holds every third pair, with its match. The target is the teacher's translation, unless the match is close to the
reference: a model that learns to edit every match into the teacher's translation rewrites good matches.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from levtprobe import load_model, open_dataset
from levtprobe.model.runtime import Runtime
from levtprobe.train.data import Split, save_with_targets
from levtprobe.train.databin import Sentences
from levtprobe.train.distill import distill

CLOSE = 0.6  # The similarity of a match and its reference from which the reference stays the target.

whole, output = open_dataset(sys.argv[1]), Path(sys.argv[2])
pairs = whole.splits["train"]
kept = np.arange(0, len(pairs), 3)
pairs = Split(*(Sentences.of(part.take(kept)) for part in (pairs.source, pairs.target, pairs.matches)))
third = replace(whole, splits=whole.splits | {"train": pairs})

distilled = output.with_name("distilled-third")
distill(load_model("teacher"), third, distilled, runtime=Runtime(precision="bf16"))
translations = open_dataset(distilled).splits["train"].target

close = [
    Levenshtein.normalized_similarity(match.tolist(), reference.tolist()) >= CLOSE
    for match, reference in zip(pairs.matches, pairs.target, strict=True)
]
save_with_targets(third, [(pairs.target if keep else translations)[i] for i, keep in enumerate(close)], output, {})
print(f"{len(pairs):,} pairs, of which {sum(close):,} keep their references.")
