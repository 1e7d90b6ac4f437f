"""Train each of the other decoders with fairseq-train, and count the lines that levtprobe decodes identically."""

import argparse
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from tabulate import tabulate

from levtprobe import Decoding
from levtprobe.verify.run import Job, verify

COMMON = (
    "-s en -t fr --task translation_lev --criterion nat_loss --label-smoothing 0.1 --optimizer adam "
    "--adam-betas (0.9,0.98) --lr 3e-3 --lr-scheduler inverse_sqrt --warmup-updates 150 --dropout 0 --max-tokens 1000 "
    "--encoder-embed-dim 64 --encoder-ffn-embed-dim 128 --encoder-layers 2 --decoder-layers 2 "
    "--encoder-attention-heads 2 --decoder-attention-heads 2 --no-epoch-checkpoints --disable-validation "
    "--num-workers 0 --cpu"
)
PRENORM, BEAM = "--encoder-normalize-before --decoder-normalize-before", Decoding(length_beam=5)
NAT = "--arch nonautoregressive_transformer --noise full_mask --max-update 1500"
# Each model's options for fairseq-train, and the decodings that are compared.
MODELS = {
    "cmlm": (
        f"--arch cmlm_transformer --noise random_mask --max-update 2000 {PRENORM}",
        [Decoding(), BEAM, Decoding(length_beam=3, stop_early=True)],
    ),
    "nat": (f"{NAT} --share-all-embeddings --encoder-learned-pos --decoder-learned-pos", [Decoding(), BEAM]),
    "nat-copy": (
        f"{NAT} --src-embedding-copy --pred-length-offset --share-decoder-input-output-embed",
        [Decoding(), BEAM],
    ),
    "iterative-nat": (
        "--arch iterative_nonautoregressive_transformer --noise full_mask --max-update 700 --pred-length-offset "
        "--share-all-embeddings --train-step 3 --dae-ratio 0.5",
        [Decoding(), BEAM],
    ),
    "insertion": (
        f"--arch insertion_transformer --noise random_delete --max-update 2000 --share-all-embeddings {PRENORM}",
        [Decoding(), Decoding(eos_penalty=1.0)],
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--src", "--ref", "--fairseq-python", "--work"):
        parser.add_argument(name, type=Path, required=True)
    options = parser.parse_args()
    data, rows = options.work.absolute() / "data", []
    if not data.exists():
        sizes = "--langs en-fr --merges 1000 --valid-size 100 --test-size 2000"
        files = "--src", options.src, "--ref", options.ref, "-o", data
        subprocess.run([sys.executable, "-m", "levtprobe", "prepare", *files, *sizes.split()], check=True)
    for name, (flags, decodings) in MODELS.items():
        if not (path := options.work / name / "checkpoint_last.pt").exists():
            command = [options.fairseq_python, "-m", "fairseq_cli.train", data, "--save-dir", path.parent]
            environment = os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
            subprocess.run([*command, *COMMON.split(), *flags.split()], check=True, env=environment, stdout=sys.stderr)
        for decoding in decodings:
            outcome = verify(Job([str(path)], options.fairseq_python, data / "test.en", decoding=decoding))
            settings = ", ".join(f"{setting} {value}" for setting, value in decoding.changed().items())
            verdicts = Counter(difference.verdict for difference in outcome.differences)
            same = f"{outcome.sentences - len(outcome.differences):,} of {outcome.sentences:,}"
            rows.append([name, settings or "defaults", same, ", ".join(f"{n} {v}" for v, n in verdicts.items())])
    print(tabulate(rows, ["Model", "Decoding", "Identical lines", "The others"], "pipe"))


if __name__ == "__main__":
    main()
