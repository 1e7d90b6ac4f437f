"""Storage for one head's scores, in arrays that a rule can read for a whole batch."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levtprobe.decode.rule_inputs import Floats
from levtprobe.model.packing import Index, Spans


@dataclass
class ScoreBatch[Scores]:
    """The scores of a batch of states. Each column is (rows,), with a row for each token, gap or slot."""

    spans: Spans
    columns: list[NDArray[Any]]
    log_probs: list[Floats | None]  # For each state, the log-probabilities that are stored only on request.
    build_scores: Callable[..., Scores]  # Called with some rows of each column, and their `log_probs`.

    def __getitem__(self, index: int) -> Scores | None:
        """Return the scores of one state, or None if the head did not run on it."""
        rows = self.slices[index]
        if rows.start == rows.stop:
            return None
        return self.build_scores(*[column[rows] for column in self.columns], self.log_probs[index])

    def select_rows(self, rows: Index) -> Scores:
        """Return `rows`, which may belong to several states, as if they were one hypothesis."""
        return self.build_scores(*[column[rows] for column in self.columns], None)

    @cached_property
    def slices(self) -> list[slice]:
        return self.spans.slices()


class ScoreTable[Scores]:
    """An append-only table with one span of rows for each scored state, and one column for each of `dtypes`."""

    def __init__(self, build_scores: Callable[..., Scores], *dtypes: type) -> None:
        self.build_scores = build_scores
        self.columns: list[NDArray[Any]] = [np.empty(0, dtype) for dtype in dtypes]
        self.row_count = 0
        self.spans: dict[Hashable, tuple[int, int]] = {}  # The first row and the row count of each state.
        self.log_probs: dict[Hashable, Floats] = {}

    def append_rows(self, states: Iterable[Hashable], spans: Spans, *columns: NDArray[Any]) -> None:
        """Store `columns`, in which `spans` locates the rows of each of `states`."""
        start = self.row_count
        self.row_count += len(columns[0])
        if self.row_count > len(self.columns[0]):
            self.columns = [np.concatenate([old[:start], np.empty(self.row_count, old.dtype)]) for old in self.columns]
        for stored, column in zip(self.columns, columns, strict=True):
            stored[start : self.row_count] = column
        locations = zip((start + spans.starts).tolist(), spans.lengths.tolist(), strict=True)
        self.spans.update(zip(states, locations, strict=True))

    def gather_scores(self, states: Sequence[Hashable]) -> ScoreBatch[Scores]:
        """Copy the rows of `states` into a batch. A state that is not in the table gets no rows."""
        locations = chain.from_iterable([self.spans.get(state, (0, 0)) for state in states])
        starts, lengths = np.fromiter(locations, np.int64, 2 * len(states)).reshape(-1, 2).T
        rows = Spans(starts, lengths).rows()
        log_probs = list(map(self.log_probs.get, states))
        return ScoreBatch(Spans.of(lengths), [column[rows] for column in self.columns], log_probs, self.build_scores)
