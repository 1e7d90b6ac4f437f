"""The benchmark's rows for training."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import perf_counter

from rig import BATCH_TOKENS, Rig, Row, levtprobe, run

from levtprobe import Runtime
from levtprobe.train.data import open_dataset
from levtprobe.train.loop import fit_to
from levtprobe.train.recipe import PRESETS, Recipe
from levtprobe.train.trainer import Trainer

GPU_TOKENS = 200_000  # A GPU is timed in runs of about this many tokens, and a CPU in single updates.


def train(rig: Rig) -> Iterator[Row]:
    """Seconds for 10,000 target tokens, after warm-up. Both sides accumulate batches up to the preset's update."""
    source, reference = rig.text(20_000)
    data, on_gpu = rig.folder / "data", rig.device == "cuda"
    levtprobe("prepare", "--src", source, "--ref", reference, "--langs", "en-fr", "-m", "levt", "-o", data)
    dataset = open_dataset(data)
    for preset in ("small", "base") if on_gpu else ("small",):
        recipe = PRESETS[preset]
        updates = max(1, GPU_TOKENS // recipe.update_tokens) if on_gpu else 1
        rates = {
            size: fairseq_rate(rig, data, recipe, size, updates) for size in BATCH_TOKENS[rig.device] if rig.python
        }
        best = max(rates, key=rates.__getitem__, default=None)
        # Only levtprobe on a CPU gains from the zeros in a trained model's activations.
        starts = {"from random weights": None} | ({} if on_gpu else {"from trained weights": rig.model.weights})
        for start, weights in starts.items():
            trainer = Trainer(fit_to(recipe, dataset), dataset.splits["train"], Runtime(rig.device), weights=weights)
            for _ in range(updates):
                trainer.update()
            began = perf_counter()
            rate = sum(trainer.update().tokens for _ in range(4 * updates)) / (perf_counter() - began)
            remark = f"{rate:,.0f} target tokens a second in {trainer.precision}"
            if best:
                remark += f"; fairseq {rates[best]:,.0f}, at {best:,} a batch"
            yield Row(f"Training `{preset}`, {start}", best and 10_000 / rates[best], 10_000 / rate, remark)


def fairseq_rate(rig: Rig, data: Path, recipe: Recipe, batch_tokens: int, updates: int) -> float:
    """Target tokens a second. Of three runs of `updates`, the first is the warm-up."""
    stack = recipe.model.encoder
    options = f"""
        --task translation_lev --criterion nat_loss --arch levenshtein_transformer --noise random_delete
        --update-freq {recipe.update_tokens // batch_tokens} --share-all-embeddings --encoder-embed-dim {stack.dim}
        --encoder-ffn-embed-dim {stack.ffn_dim} --encoder-layers {stack.layers} --decoder-layers {stack.layers}
        --encoder-attention-heads {stack.heads} --decoder-attention-heads {stack.heads} -s en -t fr
        --dropout {recipe.dropout} --label-smoothing 0.1 --optimizer adam --lr 1e-4 --max-tokens {batch_tokens}
        --max-update {3 * updates} --log-interval {updates} --log-format json --disable-validation --no-save
        --num-workers 0 --save-dir {rig.folder / "run"} {"--fp16" if rig.device == "cuda" else "--cpu"}"""
    log = run(rig.python, "-m", "fairseq_cli.train", data, *options.split()).output
    lines = [json.loads(line[line.index("{") :]) for line in log.splitlines() if '"wps"' in line]
    return median(float(line["wps"]) for line in lines[1:])
