"""BLEU on the validation set, decoded as `translate` would."""

import numpy as np

from levtprobe.decode.condition import Condition
from levtprobe.decode.engine import Engine
from levtprobe.decode.rule_inputs import Sentence
from levtprobe.metrics.scoring import Scoring
from levtprobe.model.model import Model
from levtprobe.model.runtime import Runtime
from levtprobe.text.ids import Ids
from levtprobe.train.batching import fitting
from levtprobe.train.data import Dataset
from levtprobe.train.recipe import Recipe


class Validation:
    """At most `valid_sentences`, evenly spread. A model that learns with a memory starts from its matches."""

    def __init__(self, dataset: Dataset, recipe: Recipe) -> None:
        self.split = split = dataset.splits["valid"]
        pairs = fitting(split, recipe.model, "validation")
        count = min(len(pairs), recipe.valid_sentences)
        self.pairs = pairs[np.arange(count) * len(pairs) // count]
        references = dataset.references("valid")
        self.references = [references[pair] for pair in self.pairs]
        self.metric = Scoring([dataset.pipeline.target], [self.references]).sacrebleu("bleu")
        self.sentences = []
        for pair in self.pairs.tolist():
            start: Ids = tuple(split.matches[pair].tolist()) if recipe.with_memory and split.matches else ()
            fits = len(start) <= recipe.model.longest_target
            self.sentences.append(Sentence(tuple(split.source[pair].tolist()), pair, start if fits else ()))

    def bleu(self, model: Model, runtime: Runtime) -> float:
        engine = Engine(model, runtime)
        # A barely trained model would fill every position that it has.
        longest = max(int(self.split.target.lengths[self.pairs].max()), *(len(s.start) for s in self.sentences))
        engine.longest_target = min(engine.longest_target, 2 * longest + 10)
        plain = Condition(max_rounds=engine.architecture.rounds)
        outputs = [trace.output for (trace,) in engine.decode(self.sentences, [plain])]
        side = model.pipeline.target
        texts = [side.detokenize(side.vocabulary.decode(output)) for output in outputs]
        return float(self.metric.corpus_score(texts, [self.references]).score)
