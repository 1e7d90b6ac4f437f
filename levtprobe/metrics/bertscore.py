"""BERTScore (Zhang et al., 2020). It needs `pip install 'levtprobe[bertscore]'`.

It uses nothing that a plugin cannot, so it is also the pattern for other neural metrics, such as COMET.
"""

from collections.abc import Sequence
from functools import cached_property
from importlib.metadata import version
from itertools import batched
from typing import Any

from levtprobe.errors import InputError
from levtprobe.metrics.metric import Metric

_BATCH = 32  # Sentences.


class BertScore(Metric):
    """Subclass this to change the model. The defaults are the authors' for languages other than English."""

    name, label, digits = "bertscore", "BERTScore", 4
    explanation = "BERTScore is the mean F1, without IDF weights or rescaling, against each line's best reference."
    model = "google-bert/bert-base-multilingual-cased"  # A name on the Hugging Face hub, or a folder.
    layer = 9
    device: str | None = None  # A study sets its --device here. None uses a GPU if there is one.

    def signature(self) -> str:
        _ = self._loaded
        return f"model:{self.model}|layer:{self.layer}|idf:no|rescaled:no|transformers:{version('transformers')}"

    def score_batch(
        self, sources: Sequence[str], outputs: Sequence[str], references: Sequence[Sequence[str]]
    ) -> list[float]:
        vectors = self._embed({*outputs, *(text for own in references for text in own)})
        pairs = zip(outputs, references, strict=True)
        return [max(_f1(vectors[output], vectors[text]) for text in own) for output, own in pairs]

    def _embed(self, texts: set[str]) -> dict[str, Any]:
        """Each text's unit vectors, one for each token and for the two special tokens around them."""
        import torch

        (tokenizer, encoder), ordered, vectors = self._loaded, sorted(sorted(texts), key=len), {}
        for batch in batched(ordered, _BATCH):
            inputs = tokenizer([text.strip() for text in batch], padding=True, truncation=True, return_tensors="pt")
            with torch.inference_mode():
                states = encoder(**inputs.to(encoder.device), output_hidden_states=True).hidden_states[self.layer]
            for text, own, mask in zip(batch, states, inputs["attention_mask"], strict=True):
                vectors[text] = torch.nn.functional.normalize(own[mask.bool()]).cpu()
        return vectors

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import torch

        try:
            from transformers import AutoModel, AutoTokenizer, logging
        except ImportError:
            raise InputError(
                f"{self.name} needs an optional library. Run: pip install 'levtprobe[bertscore]'"
            ) from None
        logging.set_verbosity_error()  # It would list the weights of the layers that are left out.
        logging.disable_progress_bar()
        try:
            tokenizer = AutoTokenizer.from_pretrained(self.model)
            encoder = AutoModel.from_pretrained(self.model, num_hidden_layers=self.layer)
        except (OSError, ValueError) as error:
            raise InputError(f"{self.name} cannot load the model {self.model}: {error!s:.300}") from None
        return tokenizer, encoder.to(self.device or ("cuda" if torch.cuda.is_available() else "cpu")).eval()


def _f1(output: Any, reference: Any) -> float:
    """Each token is matched with its most similar one on the other side. An empty text scores 0."""
    if min(len(output), len(reference)) <= 2:
        return 0.0
    similarity = output @ reference.T
    precision, recall = similarity[1:-1].amax(1).mean(), similarity[:, 1:-1].amax(0).mean()
    return float(2 * precision * recall / (precision + recall))
