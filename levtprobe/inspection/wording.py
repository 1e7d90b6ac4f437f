"""An explanation in words, for the terminal and for HTML."""

from dataclasses import dataclass

from levtprobe.decode.rule_inputs import Floats
from levtprobe.errors import counted
from levtprobe.inspection.occlusion import Explanation
from levtprobe.inspection.states import GAP_STAGES
from levtprobe.text.ids import PAD
from levtprobe.text.pipeline import Pipeline

METHOD = (
    "The method is occlusion: each token is replaced by <unk> in turn, and its number is how far the edit's "
    "log-probability then falls."
)
NOTICEABLE = 0.05  # Nats. A token with a smaller attribution is not named.
MOST_NAMED = 3

Scored = list[tuple[str, float]]


@dataclass(frozen=True)
class WordedEdit:
    step: str
    action: str
    probability: float
    runners_up: Scored  # With their probabilities.
    source: Scored  # Every token, with its attribution.
    hypothesis: Scored  # The same, with the markers.
    place: int  # In `hypothesis`. A gap follows that token.
    is_gap: bool


def strongest(tokens: Scored) -> Scored:
    return sorted((own for own in tokens if own[1] >= NOTICEABLE), key=lambda own: -own[1])[:MOST_NAMED]


def in_words(explanation: Explanation, pipeline: Pipeline) -> WordedEdit:
    state, place = explanation.state, explanation.place
    row = pipeline.target.readable_tokens(state.row)

    def name(choice: int) -> str:
        if state.stage == "delete":
            return "delete" if choice else "keep"
        if state.stage in ("placeholder", "length"):
            return counted(choice, "token") if choice else "nothing"
        return "nothing" if choice == PAD else f"“{pipeline.target.readable_tokens((choice,))[0]}”"

    def scored(tokens: list[str], attributions: Floats) -> Scored:
        return list(zip(tokens, attributions.tolist(), strict=True))

    chosen, after = name(explanation.choice), f"after “{row[place]}”" if place else "at the start"
    actions = {
        "delete": f"delete “{row[place]}” at {place}",
        "length": f"predict {chosen}",
        "token": f"write {chosen} at {place}",
    }
    is_overruled = any(probability > explanation.probability for _, probability in explanation.runners_up)
    return WordedEdit(
        f"round {state.round}, {state.stage}",
        actions.get(state.stage, f"insert {chosen} {after}")
        + (", as the decoding options asked" if is_overruled else ""),
        explanation.probability,
        [(name(choice), probability) for choice, probability in explanation.runners_up],
        scored(pipeline.source.readable_tokens(state.source), explanation.source),
        scored(row, explanation.hypothesis),
        place,
        state.stage in (*GAP_STAGES, "length"),
    )
