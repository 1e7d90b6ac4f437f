"""Telling a model's own dictionary from another of the same size.

A checkpoint does not name its dictionary, and one with the same tokens in another order gives no unknown words.
But training brings the embeddings of a word's forms (house, House, houses) together. Only the right order shows that.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from levtprobe.text.vocabulary import Vocabulary

TRAINED_UPDATES = 5000  # Before this, the embeddings may still be mostly noise.
_FEWEST_PAIRS, _MOST_PAIRS = 200, 2000
_CHANCE = 0.56  # The bundled models score 0.98 with their dictionary, and 0.5 once its rows are shuffled.


def forms_agree(vocabulary: Vocabulary, embedding: Tensor) -> float | None:
    """How often a word is nearer to its other form than to an unrelated row. None if there are too few words."""
    rows = {symbol: row for row, symbol in enumerate(vocabulary.symbols)}
    pairs = [
        (row, rows[form])
        for word, row in rows.items()
        for form in (word.lower(), f"{word}s", f"{word}@@")
        if len(word) > 3 and form != word and form in rows
    ][:_MOST_PAIRS]
    if len(pairs) < _FEWEST_PAIRS:
        return None
    words, forms = torch.tensor(pairs).unbind(1)
    unrelated = (forms + 3) % len(embedding)  # About as frequent as the form: frequency alone makes rows alike.
    vectors = embedding[torch.stack([words, forms, unrelated])].float()
    word, form, other = F.normalize(vectors - vectors.mean((0, 1)), dim=2)
    return float(((word * form).sum(1) > (word * other).sum(1)).float().mean())


def is_foreign(vocabulary: Vocabulary, embedding: Tensor) -> bool:
    """Whether a trained embedding shows no trace of this dictionary."""
    share = forms_agree(vocabulary, embedding)
    return share is not None and share < _CHANCE
