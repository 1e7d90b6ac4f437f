"""The rows, columns and questions that several probes share."""

from collections.abc import Iterator
from dataclasses import replace

from levtprobe.results.layout import BLEU, SCORES, Column, Question, Row, Table

LENGTH, FINAL_LENGTH = Column("length", "Length"), Column("length", "Final length")
LENGTH_RATIO = Column(
    "length-ratio",
    "Length ratio",
    3,
    best="nearest-1",
    explanation="The length ratio is output tokens over reference tokens.",
)
ROUNDS = Column("rounds", "Rounds", 2, explanation="Rounds include the last one, even if it changes nothing.")
_ERROR = "The length error is the mean distance from the reference's length, in tokens."
LENGTH_ERRORS = [
    Column("length-error", "Length error", best="lowest", explanation=_ERROR),
    Column("signed-length-error", "Signed length error", best="nearest-0"),
]
DELETED = Column.percent("deleted", "Deleted")
DUPLICATES = Column("duplicates", "Duplicates", 2, best="lowest", explanation="Duplicates are per sentence.")
ACCURACY = Column.percent("accuracy", "Accuracy", best="highest")
RECALL, PRECISION = (Column.percent(name, name.capitalize(), best="highest") for name in ("recall", "precision"))

PLAIN, REFERENCE = Row("default", "Plain decoding"), Row("reference", "Reference", of_data=True)
FIRST_DRAFT, OUTPUT = Row("round-1/token", "After round 1"), Row("final", "Output")
STAGE_NAMES = {"delete": "deletion", "mask": "masking", "placeholder": "placeholders", "length": "predicted length"}
STAGE_NAMES |= {"token": "fill", "insert": "insertion"}
_STOPPED = "If a sentence finished earlier, its final output is used."
BANDS = {"under-0.4": "Under 0.4", "0.4-to-0.6": "0.4 to 0.6", "0.6-and-over": "0.6 and over"}


def band(similarity: float) -> str:
    """The key of `BANDS` for a match's similarity."""
    return list(BANDS)[(similarity >= 0.4) + (similarity >= 0.6)]


def stage_rows(against: str = "reference") -> list[Row]:
    """The rows for `measures.stages`. The final output is tested against the condition `against`."""
    steps = (
        Row(f"round-{n}/{stage}", f"Round {n}, {name}", explanation=_STOPPED)
        for n in (1, 2)
        for stage, name in STAGE_NAMES.items()
    )
    return [Row("unedited", "Unedited start", of_data=True), *steps, Row("final", "Final", against=against)]


def details(table: Table) -> Table:
    """This table as a further breakdown, in a supplementary file of its own."""
    name, subtitle = (
        "-".join(filter(None, (table.name, "details"))),
        ", ".join(filter(None, (table.subtitle, "in detail"))),
    )
    return replace(table, name=name, subtitle=subtitle, supplementary=True)


def outcome_tables(rows: list[Row], *more: Column) -> Iterator[Table]:
    """The tables for what `measures.outcome` measures."""
    invalid = Column("invalid-words", "Invalid words", 2, best="lowest", explanation="Invalid words are per sentence.")
    yield Table(rows, [SCORES, FINAL_LENGTH], compares="rows")
    columns = [Column("first-length", "Length after round 1"), DUPLICATES, invalid, *more]
    yield details(Table(rows, columns, compares="rows"))


def ask_bleu_change(text: str, condition: str, label: str, against: str = "default") -> Question:
    """Return a question whose figure is the BLEU under `condition` minus that of plain decoding."""
    return Question(text, condition, replace(BLEU, label=f"{label}: ΔBLEU"), against)
