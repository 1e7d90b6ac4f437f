"""A training run from start to end: updates, validation, checkpoints and the log."""

import logging
import math
import time
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from levtprobe import __version__
from levtprobe.checkpoint.folder import read_model
from levtprobe.checkpoint.tensors import check_tensors
from levtprobe.errors import InputError, counted
from levtprobe.files.writing import exclusive
from levtprobe.model.model import Model
from levtprobe.model.runtime import Runtime
from levtprobe.plugins import code_hash
from levtprobe.processes import ONE_PROCESS, Processes
from levtprobe.progress import Progress, silent
from levtprobe.train.data import Dataset
from levtprobe.train.initialization import first_weights
from levtprobe.train.inputs import check_vocabulary
from levtprobe.train.objectives import Objective
from levtprobe.train.recipe import Recipe
from levtprobe.train.run_folder import OPTIMIZER, RunFolder, read_optimizer
from levtprobe.train.trainer import Step, Trainer
from levtprobe.train.validation import Validation

log = logging.getLogger(__name__)

SKIPS_IN_A_ROW = 10


def train(
    dataset: Dataset,
    recipe: Recipe,
    output: Path | str,
    init: Model | None = None,
    runtime: Runtime | None = None,
    processes: Processes = ONE_PROCESS,
    progress: Progress = silent,
    objective: type[Objective] | None = None,
) -> None:
    """Train up to `recipe.max_updates` in the folder `output`, going on from its last checkpoint if it has one."""
    if init is not None:
        check_vocabulary(dataset, init, "The model given with --init-from")
    recipe, folder = fit_to(recipe, dataset), RunFolder(output := Path(output))
    identity = {"data": dataset.fingerprint, "init_from": init and init.fingerprint} | recipe.fixed()
    if objective is not None:  # The run then resumes only with the same code.
        identity["plugin"] = f"{objective.__name__} {code_hash(objective)}"
    weights = first_weights(recipe, init)
    with ExitStack() as held:

        def claim() -> Path | None:
            if not (output / ".lock").exists():  # Someone else's folder must not even gain a lock file.
                folder.latest(identity)
            held.enter_context(exclusive(output))
            last = folder.latest(identity)
            folder.tidy(recipe.keep_checkpoints)
            return last

        last = processes.on_main(claim)
        stored = read_model(last) if last else None
        if stored and (stored.updates or 0) >= recipe.max_updates:
            log.info(f"{output} has had {stored.updates:,} updates already. Raise --max-updates to train it further.")
            return
        trainer = Trainer(
            recipe, dataset.splits["train"], runtime, processes, stored.weights if stored else weights, objective
        )
        if last and stored:
            if state := read_optimizer(last):
                check_tensors(state, trainer.state_shapes(), last / OPTIMIZER)
            trainer.resume(stored.updates or 0, state)
        del weights, stored
        _Run(trainer, dataset, folder, identity, runtime or Runtime()).finish(progress)


def fit_to(recipe: Recipe, dataset: Dataset) -> Recipe:
    """Give the recipe's model the data's vocabularies. Two different ones cannot share an embedding."""
    matches = dataset.splits["train"].matches
    if recipe.with_memory and (matches is None or not matches.lengths.any()):
        raise InputError("--with-memory needs matches, and this data has none. Run `levtprobe prepare --matches`.")
    source, target = dataset.pipeline.source.vocabulary, dataset.pipeline.target.vocabulary
    tied = "decoder" if recipe.model.tied == "all" and source != target else recipe.model.tied
    model = replace(recipe.model, source_vocabulary=len(source), target_vocabulary=len(target), tied=tied)
    return replace(recipe, model=model)


class _Run:
    def __init__(
        self, trainer: Trainer, dataset: Dataset, folder: RunFolder, identity: dict[str, Any], runtime: Runtime
    ) -> None:
        self.trainer, self.dataset, self.folder, self.identity = trainer, dataset, folder, identity
        self.recipe, self.processes = trainer.recipe, trainer.processes
        self.runtime = Runtime(runtime.device, batch_tokens=self.recipe.batch_tokens)
        self.validation = Validation(dataset, self.recipe) if "valid" in dataset.splits else None

    def finish(self, progress: Progress) -> None:
        trainer, recipe = self.trainer, self.recipe
        self.processes.on_main(self._announce)
        steps: list[Step] = []
        skipped, since, first = 0, time.monotonic(), trainer.updates
        while trainer.updates < recipe.max_updates:
            step, update = trainer.update(), trainer.updates
            if step.applied:
                steps.append(step)
                skipped = 0
            else:
                log.warning(f"Update {update:,} is skipped: its loss or gradient is not a finite number.")
                self.processes.on_main(partial(self.folder.log, "skipped", update))
                if (skipped := skipped + 1) == SKIPS_IN_A_ROW:
                    raise self._diverged()
            description = f"Update {update:,} of {recipe.max_updates:,}, loss {sum(step.losses.values()):.2f}"
            progress(description, update - first, recipe.max_updates - first)
            saves = update % recipe.checkpoint_every == 0 or update == recipe.max_updates
            if saves or update % recipe.log_every == 0:
                if steps:
                    self.processes.on_main(partial(self._log_steps, steps, time.monotonic() - since))
                if saves:
                    self.processes.on_main(self._checkpoint)
                steps, since = [], time.monotonic()
        if self.processes.is_main:
            best = self.folder.best()
            which = f"its best model, from update {best[0]:,} (BLEU {best[1]:.2f})" if best else "its last model"
            log.info(f"Done. `-m {self.folder.path}` loads {which}.")

    def _announce(self) -> None:
        trainer, config = self.trainer, self.recipe.model
        facts = {
            "parameters": sum(tensor.numel() for tensor in trainer.network.parameters()),
            "pairs": len(trainer.schedule.pairs),
            "pairs_too_long": len(trainer.split) - len(trainer.schedule.pairs),
            "device": trainer.device.type,
            "precision": trainer.precision,
            "processes": self.processes.size,
        }
        self.folder.restart_log(trainer.updates, **facts, settings=asdict(self.recipe))
        log.info(
            f"{f'Resuming after update {trainer.updates:,}' if trainer.updates else 'Training'}: "
            f"{config.arch} with {config.encoder.layers}+{config.decoder.layers} layers and "
            f"{facts['parameters']:,} parameters, on {facts['pairs']:,} pairs "
            f"({facts['device']}, {facts['precision']}, {counted(self.processes.size, 'process', 'processes')})."
        )
        if self.validation is None:
            log.warning("The data has no validation set, so there will be no `best` model, only `last`.")
        if self.dataset.pipeline.codes is None:
            log.warning("The data has no BPE codes, so the model will read only --encoded text. See --bpe-codes.")
        if self.recipe.max_updates < self.recipe.warmup_updates:
            log.warning(f"The run ends within its warm-up of {self.recipe.warmup_updates:,} updates.")

    def _log_steps(self, steps: list[Step], seconds: float) -> None:
        update, tokens = self.trainer.updates, sum(step.tokens for step in steps)
        self.folder.log(
            "train",
            update,
            epoch=update / self.trainer.schedule.epoch_updates,
            **_loss_fields({name: fmean(step.losses[name] for step in steps) for name in steps[0].losses}),
            learning_rate=self.recipe.rate(update),
            gradient_norm=fmean(step.gradient_norm for step in steps),
            tokens=tokens,
            tokens_per_second=round(tokens / seconds),
        )

    def _checkpoint(self) -> None:
        trainer, dataset, validation = self.trainer, self.dataset, self.validation
        # Without a validation set, a few training pairs still show whether the last update broke the weights.
        checked = (validation.split, validation.pairs) if validation else (trainer.split, trainer.schedule.pairs[:8])
        scores = _loss_fields(trainer.losses(*checked))
        weights = {name: tensor.cpu() for name, tensor in trainer.network.weights().items()}
        if not math.isfinite(scores["loss"]) or not all(tensor.isfinite().all() for tensor in weights.values()):
            raise self._diverged()
        provenance = {"trained_by": f"levtprobe {__version__}", "training": self.identity, "data": dataset.provenance}
        model = Model(self.recipe.model, weights, dataset.pipeline, dataset.lengths, trainer.updates, provenance)
        if validation:
            scores["bleu"] = validation.bleu(model, self.runtime)
            model = replace(model, provenance=provenance | {"validation": scores})
            self.folder.log("valid", trainer.updates, **scores, sentences=len(validation.pairs))
            log.info(f"Update {trainer.updates:,}: validation loss {scores['loss']:.3f}, BLEU {scores['bleu']:.2f}.")
        self.folder.save(model, trainer.optimizer_state(), self.recipe.keep_checkpoints)

    def _diverged(self) -> InputError:
        advice = "Lower learning_rate or set clip_norm"
        if self.folder.checkpoints():
            advice += f", and start a new run with --init-from {self.folder.path / 'last'}, which is intact"
        return InputError(
            f"Training has diverged at update {self.trainer.updates:,}: the loss is not finite. {advice}."
        )


def _loss_fields(losses: dict[str, float]) -> dict[str, float]:
    return {"loss": sum(losses.values())} | {f"{name}_loss": value for name, value in losses.items()}
