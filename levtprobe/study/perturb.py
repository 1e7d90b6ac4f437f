"""Writing the probes' damaged inputs as files."""

import json
from pathlib import Path
from typing import cast, get_args

from levtprobe.errors import InputError
from levtprobe.files.writing import claim_file, is_stream, write_lines, write_text
from levtprobe.model.model import Model
from levtprobe.probes.common.oracles import gap_labels
from levtprobe.study.damage import Damage, Damaged, Removal, RemovalKind, parse_rates
from levtprobe.text.segments import MANIFEST_FORMAT, Segments, manifest_of


def parse_damage(kind: str, rate: str | None) -> Damage:
    if kind in ("no-accuracy", "no-fluency"):
        if rate is not None:
            raise InputError(f"--rate does not apply to {kind}. Leave it out.")
        return cast(Damage, kind)
    if kind not in get_args(RemovalKind):
        raise InputError(f"There is no kind {kind!r}. Choose from subword, word, random, no-accuracy, no-fluency.")
    rates = (None,) if rate == "paired" and kind != "random" else parse_rates(rate or "0.1", "--rate")
    if len(rates) > 1:
        raise InputError(f"--rate {rate}: give one rate, with a point for decimals, as in 0.15.")
    return Removal(cast(RemovalKind, kind), rates[0])


def write_damaged(
    model: Model,
    references: Segments,
    damage: Damage,
    seed: int,
    output: Path,
    overwrite: bool = False,
    force: bool = False,
) -> list[Path]:
    """Write the tokens, the note that tells `--init` that they are tokens, and a removal's gap labels."""
    side, labels = model.pipeline.target, Path(f"{output}.gaps.jsonl")
    beside = [] if is_stream(output) else [manifest_of(output)]
    if beside and isinstance(damage, Removal):
        beside.append(labels)
    for path in (output, *beside):
        claim_file(path, [Path(references.name)], overwrite)
    whole = references.checked_tokens(side, model.config.longest_target, force)
    damaged = Damaged(whole, side, seed)
    lines = Segments(str(output), [" ".join(damaged.tokens(damage, line)) for line in range(len(whole))], True)
    if labels in beside:
        encode = side.vocabulary.encode
        gaps = (
            gap_labels(encode(line.split()), encode(tokens)) for line, tokens in zip(lines.lines, whole, strict=True)
        )
        write_lines(labels, (json.dumps({"gaps": own}) for own in gaps))
    if beside:
        manifest = {"format": MANIFEST_FORMAT, "condition": str(damage), "seed": seed, "hash": lines.hash}
        write_text(manifest_of(output), json.dumps(manifest) + "\n")
    write_lines(output, lines.lines)
    return [output, *beside]
