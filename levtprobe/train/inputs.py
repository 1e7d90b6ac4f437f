"""A data set together with the model that is to read it: a teacher, or the model that training starts from."""

from dataclasses import replace
from pathlib import Path

from levtprobe.checkpoint.load import LoadOptions
from levtprobe.checkpoint.locate import locate
from levtprobe.errors import InputError
from levtprobe.model.model import Model
from levtprobe.train.data import MANIFEST, Dataset, open_dataset


def open_inputs(data: Path, name: str | None, loading: LoadOptions) -> tuple[Dataset, Model | None]:
    """`loading` applies to whichever of the two is in fairseq's format."""
    if name is None:
        if loading.dictionaries:
            raise InputError("--dict is for a fairseq file given with --init-from. Leave it out.")
        return open_dataset(data, loading.langs, loading.bpe_codes), None
    prepared, native = (data / MANIFEST).exists(), locate(name).is_dir()
    dataset = open_dataset(data) if prepared else open_dataset(data, loading.langs, loading.bpe_codes)
    model = (replace(loading, bpe_codes=(), langs=None) if native and not prepared else loading).load(name)
    if dataset.pipeline.codes is None and model.pipeline.codes is not None and _shares_text(dataset, model):
        dataset = replace(dataset, pipeline=model.pipeline)
    return dataset, model


def check_vocabulary(dataset: Dataset, model: Model, role: str) -> None:
    """Refuse a model whose token ids mean something else than the data's."""
    for side in ("source", "target"):
        ours, theirs = getattr(dataset.pipeline, side).vocabulary, getattr(model.pipeline, side).vocabulary
        if ours != theirs:
            raise InputError(
                f"{role} has another {side} vocabulary ({len(theirs):,} tokens) than the data ({len(ours):,}). "
                "Prepare the data again with `levtprobe prepare --vocabulary MODEL`."
            )


def languages(owner: Dataset | Model) -> str:
    return f"{owner.pipeline.source.lang}-{owner.pipeline.target.lang}"


def _shares_text(dataset: Dataset, model: Model) -> bool:
    ours, theirs = dataset.pipeline, model.pipeline
    same = ours.source.vocabulary == theirs.source.vocabulary and ours.target.vocabulary == theirs.target.vocabulary
    return same and languages(dataset) == languages(model)
