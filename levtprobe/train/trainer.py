"""One update of the weights. Nothing here touches a file."""

import math
from collections import Counter, defaultdict
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from levtprobe.errors import InputError
from levtprobe.kernels.dropout import seeded_dropout
from levtprobe.kernels.vectors import LANES
from levtprobe.model.config import HEADS
from levtprobe.model.network import Network
from levtprobe.model.packing import Index
from levtprobe.model.precisions import TrainingPrecision
from levtprobe.model.runtime import DTYPES, Runtime, faster_precisions, warn_if_slower
from levtprobe.model.threads import map_in_threads
from levtprobe.processes import ONE_PROCESS, Processes
from levtprobe.train.batching import Schedule, divide, fitting, sizes
from levtprobe.train.data import Split
from levtprobe.train.initialization import first_weights
from levtprobe.train.objectives import Loss, Objective
from levtprobe.train.recipe import Recipe
from levtprobe.train.rollin import Batch

_MOMENTS = ("step", "exp_avg", "exp_avg_sq")
# In fp16 the loss is multiplied by a scale, so that small gradients survive. An update that overflows tries the next.
_FP16_SCALES = (2.0**16, 2.0**12, 2.0**8, 2.0**4, 1.0)


@dataclass(frozen=True)
class Step:
    losses: dict[str, float]  # Means, in nats.
    gradient_norm: float
    tokens: int  # Target tokens in all processes, with their markers, as fairseq counts them.

    @property
    def applied(self) -> bool:
        """An update with a NaN or an infinity in it is skipped."""
        return math.isfinite(self.gradient_norm + sum(self.losses.values()))


def training_precision(asked: TrainingPrecision, device: torch.device) -> str:
    """`auto` means bf16 where the hardware has instructions for it, and otherwise fp16 on a GPU that has them."""
    if asked == "auto":
        return next((name for name in faster_precisions(device) if name in DTYPES), "fp32")
    warn_if_slower(asked, device)
    return asked


class _Part(NamedTuple):
    """One batch of an update."""

    number: int
    batch: Batch
    counted: bool  # A process with nothing left still takes part in DDP's exchange, with a batch that is not counted.


class _UpdateBatches(NamedTuple):
    """This process's share of an update."""

    update: int
    parts: list[_Part]
    prediction_counts: dict[str, int]  # For each loss, over `parts`.
    token_count: int  # Target tokens in all processes.


class Trainer:
    """`Trainer(recipe, split).update()` is a whole update. `recipe.model` must have the data's vocabulary sizes."""

    def __init__(
        self,
        recipe: Recipe,
        split: Split,
        runtime: Runtime | None = None,
        processes: Processes = ONE_PROCESS,
        weights: dict[str, Tensor] | None = None,
        objective: type[Objective] | None = None,
    ) -> None:
        """`runtime` gives the device only; the recipe has the precision and the batch size.

        `objective` replaces the architecture's own, and must be a subclass of it.
        """
        standard = resolve_name(recipe.model.architecture.objective)
        if objective is not None and not issubclass(objective, standard):
            raise InputError(f"{objective.__name__} must be a subclass of {standard.__name__} to train this model.")
        self.recipe, self.split, self.processes = recipe, split, processes
        self.device = (runtime or Runtime()).torch_device
        self.precision = training_precision(recipe.precision, self.device)
        self.batch_tokens = recipe.batch_tokens or (2048 if self.device.type == "cpu" else 16_384)
        self.schedule = Schedule(split, fitting(split, recipe.model, "training"), recipe.update_tokens, recipe.seed)
        self.updates = 0

        self.network = Network(recipe.model, recipe.dropouts).to(self.device)
        self.network.load(weights or first_weights(recipe))
        used = {layer for head in HEADS for layer in self.network.layers(head)}
        for stack in self.network.stacks.values():
            for layer in stack.children():
                layer.requires_grad_(layer in used)  # DDP would wait for the gradients of a layer that no head uses.
        self.parameters = {name: value for name, value in self.network.named_parameters() if value.requires_grad}
        self.optimizer = torch.optim.AdamW(
            self.parameters.values(), betas=recipe.betas, weight_decay=recipe.weight_decay, fused=True
        )
        self.objective: Objective = (objective or standard)(self.network, recipe)
        if set(self.objective.parameters()) != set(self.network.parameters()):
            raise InputError("An objective cannot have weights of its own, because they would not be trained or saved.")
        self.parallel = DistributedDataParallel(self.objective) if processes.size > 1 else None
        # Threads share torch's random generator, so they are used only where the kernels make every random choice.
        stacks = recipe.model.encoder, recipe.model.decoder
        has_kernels = self.precision != "fp16" and all(
            s.dim // s.heads % LANES == s.ffn_dim % LANES == 0 for s in stacks
        )
        self.in_threads = self.device.type == "cpu" and processes.size == 1 and objective is None and has_kernels
        # A plugin's roll-in may read the weights, so it must not run before the previous update has been applied.
        self.prefetches = self.device.type != "cpu" and objective is None
        self._prefetched: _UpdateBatches | None = None

    def update(self) -> Step:
        """Each loss is a mean over the whole update, however it is divided among batches and processes."""
        self.updates += 1
        recipe = self.recipe
        prefetched, self._prefetched = self._prefetched, None
        batches = (
            prefetched if prefetched and prefetched.update == self.updates else self._prepare_batches(self.updates)
        )
        sums = torch.tensor(list(batches.prediction_counts.values()))
        totals = dict(zip(batches.prediction_counts, self._total(sums).tolist(), strict=True)) if len(sums) else {}
        divisors = defaultdict(lambda: batches.token_count, totals)

        self.network.train()
        for scale in _FP16_SCALES if self.precision == "fp16" else (1.0,):
            self.optimizer.zero_grad()
            summed = (self._backward_in_threads if self.in_threads else self._backward)(batches.parts, divisors, scale)
            gradients = [p.grad for p in self.parameters.values() if p.grad is not None]
            if scale != 1:
                for gradient in gradients:
                    gradient /= scale
            norm = torch.nn.utils.get_total_norm(gradients)
            if self.prefetches and self._prefetched is None:  # The GPU is still running the backward pass.
                self._prefetched = self._prepare_batches(self.updates + 1)
            step = Step(summed.means(self._total(summed.table())), norm.item(), batches.token_count)
            if step.applied:
                break
        if step.applied:
            if recipe.clip_norm and step.gradient_norm > recipe.clip_norm:
                torch.nn.utils.clip_grads_with_norm_(self.parameters.values(), recipe.clip_norm, norm)
            self.optimizer.param_groups[0]["lr"] = recipe.rate(self.updates)
            self.optimizer.step()
        return step

    def _prepare_batches(self, update: int) -> _UpdateBatches:
        """Select the pairs of `update`, and roll in this process's batches. This uses the host only."""
        rank, process_count = self.processes.rank, self.processes.size
        pairs = self.schedule[update]
        batches_per_process = min(
            math.ceil(self.recipe.update_tokens / (self.batch_tokens * process_count)),
            math.ceil(len(pairs) / process_count),
        )
        batch_pairs = divide(self.split, pairs, batches_per_process * process_count)
        parts = [
            _Part(
                number,
                self.objective.roll_in(self.split, indices if len(indices) else pairs[:1], update),
                len(indices) > 0,
            )
            for number, indices in list(enumerate(batch_pairs))[rank::process_count]
        ]
        prediction_counts = Counter[str]()
        for part in parts:
            for name, count in self.objective.counts(part.batch).items():
                prediction_counts[name] += count if part.counted else 0
        token_count = int(self.split.target.lengths[pairs].sum()) + len(pairs) * self.recipe.model.architecture.markers
        return _UpdateBatches(update, parts, prediction_counts, token_count)

    def _backward(self, parts: list[_Part], divisors: dict[str, int], scale: float) -> "_LossTotals":
        """Add up the gradients of the batches, one after another."""
        summed = _LossTotals()
        for part in parts:
            seed = self._seed(part)
            (torch.cuda.manual_seed if self.device.type == "cuda" else torch.default_generator.manual_seed)(seed)
            with self.parallel.no_sync() if self.parallel and part is not parts[-1] else nullcontext():
                losses, total = self._forward(part, divisors, scale)
                total.backward()
            summed.add(losses, part.counted)
        return summed

    def _backward_in_threads(self, parts: list[_Part], divisors: dict[str, int], scale: float) -> "_LossTotals":
        """The same with a batch on each core. The gradients are added in order, so timing cannot change their sum."""
        summed, parameters = _LossTotals(), list(self.parameters.values())

        def differentiate(part: _Part) -> tuple[dict[str, Loss], tuple[Tensor | None, ...]]:
            losses, total = self._forward(part, divisors, scale)
            return losses, torch.autograd.grad(total, parameters, allow_unused=True)

        for losses, gradients in map_in_threads(differentiate, parts, self.device):
            summed.add(losses)
            for parameter, gradient in zip(parameters, gradients, strict=True):
                if gradient is not None:
                    parameter.grad = gradient.contiguous() if parameter.grad is None else parameter.grad.add_(gradient)
        return summed

    def _forward(self, part: _Part, divisors: dict[str, int], scale: float) -> tuple[dict[str, Loss], Tensor]:
        """A batch's losses, and its share of the update's loss. `divisors` has each loss's count in the update."""
        with seeded_dropout(self._seed(part)), self._arithmetic():
            losses = (self.parallel or self.objective)(part.batch)
        means = [total / max(divisors[name], 1) for name, (total, _) in losses.items()]
        weight = self.processes.size * scale if part.counted else 0  # DDP takes the mean over the processes.
        return losses, torch.stack(means).sum() * weight

    @torch.no_grad()
    def losses(self, split: Split, pairs: Index) -> dict[str, float]:
        """The mean losses on other data, without dropout and with the same roll-ins each time. One process does it."""
        self.network.eval()
        summed = _LossTotals()
        for part in divide(split, pairs, min(len(pairs), -(-int(sizes(split, pairs).sum()) // self.batch_tokens))):
            with self._arithmetic():
                summed.add(self.objective(self.objective.roll_in(split, part, 0)))
        return summed.means(summed.table())

    def optimizer_state(self) -> dict[str, Tensor]:
        state = self.optimizer.state
        return {
            f"{name}/{kind}": state[value][kind].cpu()
            for name, value in self.parameters.items()
            if value in state
            for kind in _MOMENTS
        }

    def state_shapes(self) -> dict[str, tuple[int, ...]]:
        return {
            f"{name}/{kind}": () if kind == "step" else tuple(value.shape)
            for name, value in self.parameters.items()
            for kind in _MOMENTS
        }

    def resume(self, updates: int, state: dict[str, Tensor]) -> None:
        """Go on after `updates`, with what `optimizer_state` gave then."""
        self.updates = updates
        names = self.parameters if state else ()  # There is no state while every update has been skipped.
        moments = {number: {kind: state[f"{name}/{kind}"] for kind in _MOMENTS} for number, name in enumerate(names)}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})

    def _seed(self, part: _Part) -> int:
        keys = [self.recipe.seed, self.updates, part.number + 1]
        return int(np.random.SeedSequence(keys).generate_state(1, np.uint64)[0])

    def _arithmetic(self) -> AbstractContextManager[object]:
        if self.precision == "fp32":
            return nullcontext()
        # Threads would share autocast's cache of converted weights, and clear it for each other.
        return torch.autocast(self.device.type, DTYPES[self.precision], cache_enabled=self.device.type != "cpu")

    def _total(self, values: Tensor) -> Tensor:
        if self.processes.size > 1:
            values = values.to(self.device)
            torch.distributed.all_reduce(values)
        return values


class _LossTotals:
    """Sums of losses, which stay on the device until they are read."""

    def __init__(self) -> None:
        self.sums: dict[str, Tensor | float] = defaultdict(float)
        self.counts = Counter[str]()

    def add(self, losses: dict[str, Loss], counted: bool = True) -> None:
        if self.sums and self.sums.keys() != losses.keys():
            raise InputError(f"The objective gave the losses {', '.join(self.sums)}, and then {', '.join(losses)}.")
        for name, (total, count) in losses.items():
            self.sums[name] += total.detach() if counted else 0.0
            self.counts[name] += count if counted else 0

    def table(self) -> Tensor:
        return torch.tensor([list(map(float, self.sums.values())), list(map(float, self.counts.values()))])

    def means(self, table: Tensor) -> dict[str, float]:
        return dict(zip(self.sums, (table[0] / table[1].clamp(min=1)).tolist(), strict=True))
