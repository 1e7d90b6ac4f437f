"""Does `train` learn as well as fairseq? Trains `tiny` with both on 3,000 short pairs, and prints their BLEU.

It also trains with a translation memory: on those pairs, and on all the short pairs, whose matches are closer.

    python benchmarks/learning.py --src tatoeba.en --ref tatoeba.fr --fairseq-python PYTHON --work DIR

Finished runs in DIR are reused. One decoder and one scorer serve every model.
"""

import argparse
import json
import os
import random
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import sacrebleu

from levtprobe.checkpoint.load import load_model
from levtprobe.decode.condition import Condition
from levtprobe.decode.engine import Engine
from levtprobe.decode.rule_inputs import Sentence
from levtprobe.files.reading import read_lines
from levtprobe.files.writing import write_lines
from levtprobe.train.data import Dataset, open_dataset
from levtprobe.train.recipe import PRESETS

SEEN, HELD_OUT, MERGES, SEEDS = 3_000, 2_000, 1_500, (1, 2, 3)
TINY = PRESETS["tiny"]
# fairseq counts padding in its batches. This limit gives it as many real tokens; the table shows both figures.
FAIRSEQ_TOKENS = 1_184


def levtprobe(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "levtprobe", *map(str, arguments)], check=True)


def prepare(source: Path, reference: Path, langs: str, work: Path, seen: int | None) -> Dataset:
    if not (work / "data").exists():
        pairs = zip(read_lines(source), read_lines(reference), strict=True)
        short = {x: y for x, y in pairs if len(x.split()) <= 6 and len(y.split()) <= 8}
        chosen = random.Random(0).sample(sorted(short.items()), seen + HELD_OUT if seen else len(short))
        files = [work / "source.txt", work / "reference.txt"]
        for path, lines in zip(files, zip(*chosen, strict=True), strict=True):
            write_lines(path, lines)
        options = f"--langs {langs} --merges {MERGES} --valid-size 0 --test-size {HELD_OUT} --max-ratio 10 --matches"
        levtprobe("prepare", "--src", files[0], "--ref", files[1], "-o", work / "data", *options.split())
    return open_dataset(work / "data")


def train_ours(work: Path, seed: int, updates: int, *more: str) -> tuple[Path, float]:
    """The model, and its target tokens an update."""
    run = work / f"levtprobe-{seed}{''.join(more)}"
    options = f"--preset tiny --max-updates {updates} --seed {seed} --device cpu"
    levtprobe("train", "--data", work / "data", "-o", run, *options.split(), *more)
    return run / "last", sum(json.loads(line).get("tokens", 0) for line in read_lines(run / "log.jsonl")) / updates


def train_fairseq(work: Path, seed: int, updates: int, python: Path, langs: str) -> tuple[Path, float]:
    run, stack = work / f"fairseq-{seed}", TINY.model.encoder
    options = f"""
        --cpu --seed {seed} -s {" -t ".join(langs.split("-"))} --task translation_lev --criterion nat_loss
        --arch levenshtein_transformer --noise random_delete --sampling-for-deletion --share-all-embeddings
        --encoder-embed-dim {stack.dim} --encoder-ffn-embed-dim {stack.ffn_dim} --encoder-layers {stack.layers}
        --decoder-layers {stack.layers} --encoder-attention-heads {stack.heads} --decoder-attention-heads {stack.heads}
        --encoder-normalize-before --decoder-normalize-before --dropout {TINY.dropout}
        --label-smoothing {TINY.label_smoothing} --optimizer adam --adam-betas {TINY.betas[0]},{TINY.betas[1]}
        --weight-decay {TINY.weight_decay} --clip-norm {TINY.clip_norm} --lr {TINY.learning_rate}
        --lr-scheduler inverse_sqrt --warmup-updates {TINY.warmup_updates} --warmup-init-lr 0
        --max-tokens {FAIRSEQ_TOKENS} --required-batch-size-multiple 1 --max-update {updates} --disable-validation
        --valid-subset test --no-epoch-checkpoints --save-interval 1000 --num-workers 0 --log-format json"""
    if not (run / "checkpoint_last.pt").exists():
        run.mkdir(exist_ok=True)
        with (run / "log.txt").open("w") as log:
            command = [python, "-m", "fairseq_cli.train", (work / "data").resolve(), "--save-dir", run]
            environment = os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
            subprocess.run([*command, *options.split()], check=True, stdout=log, stderr=log, env=environment)
    epochs = [json.loads(line[line.index("{") :]) for line in read_lines(run / "log.txt") if '"train_wpb"' in line]
    return run / "checkpoint_last.pt", float(epochs[0]["train_wpb"])


def bleu(path: Path, dataset: Dataset, name: str, from_matches: bool = False) -> float:
    split, side = dataset.splits[name], dataset.pipeline.target
    sentences = [
        Sentence(tuple(source.tolist()), line, tuple(split.matches[line].tolist()) if from_matches else ())
        for line, source in enumerate(split.source)
    ]
    traces = Engine([load_model(path)]).decode(sentences, [Condition()])
    outputs = [side.detokenize(side.vocabulary.decode(trace.output)) for (trace,) in traces]
    return sacrebleu.corpus_bleu(outputs, [dataset.references(name)]).score


def unedited(dataset: Dataset) -> float:
    """The BLEU of the held-out pairs' matches as they are."""
    side = dataset.pipeline.target
    texts = [side.detokenize(side.vocabulary.decode(match.tolist())) for match in dataset.splits["test"].matches]
    return sacrebleu.corpus_bleu(texts, [dataset.references("test")]).score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--src", "--ref", "--fairseq-python", "--work"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--langs", default="en-fr")
    parser.add_argument("--updates", type=int, default=1_500)
    given = parser.parse_args()
    work, updates = given.work / f"{given.updates}-updates", given.updates
    dataset = prepare(given.src, given.ref, given.langs, work, SEEN)

    runs = {("fairseq", seed): train_fairseq(work, seed, updates, given.fairseq_python, given.langs) for seed in SEEDS}
    runs |= {("levtprobe", seed): train_ours(work, seed, updates) for seed in SEEDS}
    runs["levtprobe --with-memory", 1] = train_ours(work, 1, updates, "--with-memory")
    print("| Trainer | Seed | Tokens an update | Seen | Held out | Held out, from matches |\n|---|---|---|---|---|---|")
    held_out: dict[str, list[float]] = {}
    for (trainer, seed), (path, tokens) in runs.items():
        scores = bleu(path, dataset, "train"), bleu(path, dataset, "test"), bleu(path, dataset, "test", True)
        held_out.setdefault(trainer, []).append(scores[1])
        print(f"| {trainer} | {seed} | {tokens:.0f} | {' | '.join(f'{score:.2f}' for score in scores)} |", flush=True)
    difference = fmean(held_out["levtprobe"]) - fmean(held_out["fairseq"])
    sizes = f"{len(dataset.splits['train']):,} seen and {len(dataset.splits['test']):,} held-out pairs"
    print(f"\n{sizes}, {updates:,} updates. Mean held-out BLEU, levtprobe minus fairseq: {difference:+.2f}.")
    print(f"The matches unedited: {unedited(dataset):.2f}.", flush=True)

    work /= "all-short"
    dataset = prepare(given.src, given.ref, given.langs, work, None)
    paths = {name: train_ours(work, 1, updates, *name.split()[1:])[0] for name in ("train", "train --with-memory")}
    print(f"\n| On {len(dataset.splits['train']):,} pairs | Held out | Held out, from matches |\n|---|---|---|")
    for name, path in paths.items():
        print(f"| {name} | {bleu(path, dataset, 'test'):.2f} | {bleu(path, dataset, 'test', True):.2f} |")
    print(f"| The matches unedited | | {unedited(dataset):.2f} |")


if __name__ == "__main__":
    main()
