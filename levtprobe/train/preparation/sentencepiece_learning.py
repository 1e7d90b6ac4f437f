"""Learning a joint sentencepiece model, which restores any text exactly."""

import io
import string
from collections import Counter

import numpy as np

from levtprobe.text.codes import pieces_of
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.vocabulary import Vocabulary
from levtprobe.train.preparation.split_corpus import SplitCorpus
from levtprobe.train.preparation.subword_ids import padded_vocabulary, word_totals

MOST_PAIRS = 250_000  # The model is learned from this many training pairs at most, which bounds time and memory.

_THREADS = 8  # Fixed, because the order in which the threads' sums are added changes the model slightly.
_ASCII = string.ascii_letters + string.digits + string.punctuation


def learn_model(corpus: SplitCorpus, training: np.ndarray, pipeline: Pipeline, size: int, seed: int) -> bytes:
    """A unigram model with one piece for each character, and up to `size` longer pieces."""
    from sentencepiece import SentencePieceTrainer

    chosen = np.zeros(len(training), bool)
    chosen[np.random.default_rng(seed).permutation(np.flatnonzero(training))[:MOST_PAIRS]] = True
    sides = pipeline.source, pipeline.target
    lines = [
        " ".join(side.split_words(line))
        for pair in corpus.texts(chosen)
        for side, line in zip(sides, pair, strict=True)
    ]
    lines.append(" ".join(_ASCII))  # As with BPE, only a non-ASCII character that training lacks is unknown.
    characters, model = set[str]().union(*lines), io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=size + len(characters) + 1,
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        max_sentence_length=2**20,
        bos_id=-1,
        eos_id=-1,
        num_threads=_THREADS,
        minloglevel=2,
    )
    return model.getvalue()


def count_pieces(corpus: SplitCorpus, training: np.ndarray, model: bytes) -> Vocabulary:
    """The dictionary for a corpus that `model` has split. Every piece of the model has a row."""
    rows = Counter(dict.fromkeys(pieces_of(model), 0))
    rows.update(
        {piece: total for piece, total in zip(corpus.words, word_totals(corpus, training), strict=True) if total}
    )
    return padded_vocabulary(rows)
