"""The base class of every metric."""

from collections.abc import Callable, Sequence


class Metric:
    """Subclass this for a metric that is the mean of a score for each sentence."""

    name: str
    label = ""
    digits = 3
    lower_is_better = False
    explanation = ""  # A sentence for the captions of the tables that show it.
    statistic = "ratio"  # A key of `STATISTICS`.
    # For a metric on the model's own words, not on detokenised text: what is done to their space-separated line.
    on_words: Callable[[str], str] | None = None

    def score(self, source: str, output: str, references: Sequence[str]) -> float:
        raise NotImplementedError

    def score_batch(
        self, sources: Sequence[str], outputs: Sequence[str], references: Sequence[Sequence[str]]
    ) -> Sequence[float]:
        """One score for each sentence. A neural metric overrides this in place of `score`."""
        return list(map(self.score, sources, outputs, references))

    def signature(self) -> str:
        """What the scores depend on, such as a model and a library's version. It is printed under each table.

        It is asked for before any decoding, so it is also the place to refuse a missing library or model.
        """
        return ""
