"""Sequence-level distillation: a copy of a data set whose training targets are a teacher's translations.

Finished chunks are kept in the folder OUTPUT.partial, so a rerun resumes from them.
"""

import json
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from levtprobe.decode.beam import beam_search
from levtprobe.decode.decoding import DEFAULT_BEAM
from levtprobe.errors import InputError
from levtprobe.files.settings import check_format, read_table
from levtprobe.files.writing import atomic_path, claim_output, exclusive, move, write_lines, write_text
from levtprobe.model.model import Model
from levtprobe.model.runtime import Runtime
from levtprobe.processes import ONE_PROCESS, Processes
from levtprobe.progress import Progress, silent
from levtprobe.train.data import MANIFEST, Dataset, open_dataset, save_with_targets
from levtprobe.train.databin import Sentences, writing
from levtprobe.train.inputs import check_vocabulary, languages

log = logging.getLogger(__name__)

FORMAT = 1
CHUNK = 2_000  # Sentences.
_JOB = "job.json"


def distill(
    teacher: Model,
    dataset: Dataset,
    output: Path,
    beam: int = DEFAULT_BEAM,
    runtime: Runtime | None = None,
    processes: Processes = ONE_PROCESS,
    progress: Progress = silent,
) -> None:
    """A pair whose source is too long for the teacher keeps its own target."""
    if not teacher.config.architecture.autoregressive:
        raise InputError("The teacher is not autoregressive. Train one with `levtprobe train --arch transformer`.")
    check_vocabulary(dataset, teacher, "The teacher")
    if languages(teacher) != languages(dataset):
        raise InputError(
            f"The teacher translates {languages(teacher)}, and the data is {languages(dataset)}. "
            "Use a teacher for the data's direction, or name a fairseq teacher's languages with --langs."
        )
    runtime, split = runtime or Runtime(), dataset.splits["train"]
    job = {"teacher": teacher.fingerprint, "data": dataset.fingerprint, "beam": beam, "precision": runtime.precision}
    final = output.resolve()
    work = final.with_name(f"{final.name}.partial")
    chunks = {
        work / f"from-{start}": range(start, min(start + CHUNK, len(split))) for start in range(0, len(split), CHUNK)
    }

    with ExitStack() as held:
        delete_work: Callable[[], None]

        def claim() -> list[Path] | None:
            """The chunks that are still to do, or None if the output is complete."""
            nonlocal delete_work
            if _holds(output, job):
                return None
            if output.is_file() or final == Path.cwd():
                raise InputError(f"{output} cannot become the new data folder. Choose another output path.")
            claim_output(output)
            delete_work = _claim_work(work, held, {"format": FORMAT, "chunk": CHUNK} | job)
            return [chunk for chunk in chunks if not chunk.exists()]

        def assemble() -> None:
            shutil.rmtree(work / "whole", ignore_errors=True)
            save_with_targets(dataset, _read(list(chunks), teacher), work / "whole", {"distilled": job})
            move(work / "whole", final)
            delete_work()

        if (waiting := processes.on_main(claim)) is None:
            log.info(f"{output} already holds this distillation.")
            return
        if len(waiting) < len(chunks):
            log.info(f"Resuming: {len(chunks) - len(waiting):,} of {len(chunks):,} chunks are done.")
        mine = waiting[processes.rank :: processes.size]
        for done, chunk in enumerate(mine):
            progress("Translating the training set", done, len(mine))
            pairs = [pair for pair in chunks[chunk] if split.source.lengths[pair] <= teacher.config.longest_source]
            sources = [tuple(split.source[pair].tolist()) for pair in pairs]
            outputs = dict(zip(pairs, beam_search(teacher, sources, runtime, beam), strict=True))
            with atomic_path(chunk) as scratch:
                scratch.mkdir()
                with writing(scratch / "targets", teacher.config.target_vocabulary) as writer:
                    for pair in chunks[chunk]:
                        writer.append(outputs[pair] if pair in outputs else split.target[pair])
        processes.wait()
        processes.on_main(assemble)

    if long := int((split.source.lengths > teacher.config.longest_source).sum()):
        log.warning(f"{long:,} of {len(split):,} pairs are too long for the teacher, and keep their own targets.")
    log.info(f"Wrote {output}: {len(split) - long:,} training pairs have the teacher's translation as their target.")


def write_training_text(folder: Path) -> None:
    """Write a data folder's training pairs beside them as detokenised text, in train.SOURCE and train.TARGET."""
    dataset = open_dataset(folder)
    pipeline, split = dataset.pipeline, dataset.splits["train"]
    for side, sentences in ((pipeline.source, split.source), (pipeline.target, split.target)):
        texts = (side.detokenize(side.vocabulary.decode(ids.tolist())) for ids in sentences)
        write_lines(path := folder / f"train.{side.lang}", texts)
        log.info(f"Wrote {path}.")


def _holds(output: Path, job: dict[str, Any]) -> bool:
    return (output / MANIFEST).is_file() and read_table(output / MANIFEST).get("provenance", {}).get("distilled") == job


def _claim_work(work: Path, held: ExitStack, job: dict[str, Any]) -> Callable[[], None]:
    """Lock the folder of unfinished work, and return the function that deletes it."""
    foreign = [path for path in work.glob("*") if path.name != ".lock" and not path.name.startswith(".partial-")]
    if work.is_file() or (foreign and work / _JOB not in foreign):
        raise InputError(f"{work} is in the way: distill keeps its unfinished work there. Choose another output path.")
    delete_work = held.enter_context(exclusive(work))
    if any(work.glob("from-*")):
        stored = read_table(work / _JOB)
        check_format(stored, FORMAT, work / _JOB)
        if changed := [name for name in job if stored.get(name) != job[name]]:
            raise InputError(
                f"{work} holds an unfinished distillation with another {changed[0]}. "
                "Repeat that command, delete the folder, or choose another output path."
            )
    else:
        write_text(work / _JOB, json.dumps(job) + "\n")
    return delete_work


def _read(chunks: list[Path], teacher: Model) -> Iterator[list[int]]:
    for chunk in chunks:
        try:
            targets = Sentences.open(chunk / "targets", teacher.config.target_vocabulary)
        except InputError:
            raise InputError(f"{chunk} is damaged. Delete that folder, and run the command again.") from None
        yield from (target.tolist() for target in targets)
