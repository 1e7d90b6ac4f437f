"""Reading a fairseq checkpoint, without fairseq."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from levtprobe.checkpoint.dictionary_match import TRAINED_UPDATES, is_foreign
from levtprobe.checkpoint.fairseq_export import DESCRIPTION, HAS_CODES
from levtprobe.checkpoint.fairseq_settings import FairseqSettings
from levtprobe.checkpoint.fairseq_tensors import EMBEDDINGS, VERSIONS, from_fairseq, modernise
from levtprobe.checkpoint.fairseq_text import find_checkpoint_codes, find_dictionaries, search_folders
from levtprobe.checkpoint.folder import Description
from levtprobe.checkpoint.torch_file import TorchFile, open_torch_file
from levtprobe.errors import InputError
from levtprobe.model.model import Model
from levtprobe.text.codes import FORCE_A_MODEL, CodesPaths
from levtprobe.text.pipeline import Pipeline, read_side_files

log = logging.getLogger(__name__)

_GENERIC_LANGUAGES = {"src", "tgt", "trg", "source", "target"}
_FORK_SETTINGS = ("prev_target", "prev_del", "post_del")  # TM-LevT's. They change training, not the network.


def read_fairseq(
    path: Path, dictionaries: Path | None, bpe_codes: CodesPaths, langs: str | None, force: bool, data: Path | None
) -> tuple[Model, tuple[Path, Path]]:
    """The model, and the source's and the target's dictionary files. The arguments are as in `LoadOptions`."""
    with open_torch_file(path) as file:
        contents = file.contents
        if not isinstance(contents, dict) or not isinstance(contents.get("model"), dict):
            raise InputError(f"{path} is a torch file, but not a fairseq checkpoint: it has no `model` entry.")
        settings = FairseqSettings(contents, path)
        settings.check_supported()
        tensors = modernise(_read_tensors(file))
    rows = _rows(tensors, EMBEDDINGS[0], path), _rows(tensors, EMBEDDINGS[1], path)
    config = settings.model_config(rows, (_version(tensors, VERSIONS[0]), _version(tensors, VERSIONS[1])))
    weights = from_fairseq(tensors, config, path)

    folders = search_folders(settings, dictionaries) + ([data] if data else [])
    searched = folders[:1] if dictionaries else folders
    languages, files, vocabularies = find_dictionaries(settings, searched, langs, rows, config.tied == "all")
    if missing_path := next((codes_path for codes_path in bpe_codes if not codes_path.is_file()), None):
        raise InputError(f"--bpe-codes {missing_path}: no such file. Check the path.")
    codes = bpe_codes
    if not codes and contents.get(HAS_CODES) is not False:
        codes = find_checkpoint_codes(settings, [files[0].parent, *folders], languages)
    provenance: dict[str, Any] = {"imported_from": path.name, "fairseq_arch": settings.get("arch", "")}
    provenance |= {name: True for name in _FORK_SETTINGS if settings.values.get(name)}
    pipeline = Pipeline.infer(*languages, *vocabularies, codes, force)
    model = Model(config, weights, pipeline, None, _updates(contents), provenance)
    if DESCRIPTION in contents:
        return _as_exported(model, contents[DESCRIPTION], path, files, force), files
    if not force:
        _check_dictionaries(model, path, files)
    if codes and model.pipeline.config.moses and _GENERIC_LANGUAGES.intersection(languages):
        log.warning("%s calls its languages %s and %s. Moses needs the real ones: give --langs.", path, *languages)
    return model, files


def _as_exported(model: Model, description: Any, path: Path, files: tuple[Path, Path], force: bool) -> Model:
    """Restore what levtprobe stored in its own export, beside fairseq's settings."""
    try:
        stored = Description.from_table(dict(json.loads(description)), path)
    except InputError:
        raise
    except (ValueError, TypeError, RecursionError):
        raise InputError(f"{path} is damaged: its {DESCRIPTION} cannot be read. Export it again.") from None
    if not force and not stored.made_with(model):
        raise _wrong_dictionary(path, " or ".join(map(str, files)), "it was exported with another")
    pipeline, inferred = model.pipeline, model.pipeline.config
    if stored.text.subwords == inferred.subwords or pipeline.codes is None:
        text, langs = stored.text, (inferred.source_lang, inferred.target_lang)
        if langs != (text.source_lang, text.target_lang):
            text = replace(text, source_lang=langs[0], target_lang=langs[1], moses_langs=inferred.moses_langs)
        vocabularies = pipeline.source.vocabulary, pipeline.target.vocabulary
        pipeline = Pipeline(text, *vocabularies, pipeline.codes, read_side_files(path.parent, text))
    return Model(model.config, model.weights, pipeline, stored.lengths, stored.updates, stored.provenance)


def _check_dictionaries(model: Model, path: Path, files: tuple[Path, Path]) -> None:
    target = model.weights["target_embedding"]
    embeddings = model.weights.get("source_embedding", target), target
    for file, side, embedding in zip(files, (model.pipeline.source, model.pipeline.target), embeddings, strict=True):
        if is_foreign(side.vocabulary, embedding):
            evidence = "the embeddings of related words, such as a word and its plural, are not alike"
            if (model.updates or 0) >= TRAINED_UPDATES:
                raise _wrong_dictionary(path, str(file), evidence)
            log.warning("%s is barely trained, or %s is not its dictionary: %s.", path, file, evidence)
            return


def _wrong_dictionary(path: Path, dictionary: str, evidence: str) -> InputError:
    return InputError(
        f"{dictionary} has the right size, but is not the dictionary of {path}: {evidence}. "
        "Name the folder of the model's own dictionaries with --dict, and check the direction of --langs. "
        + FORCE_A_MODEL
    )


def _read_tensors(file: TorchFile) -> dict[str, Tensor]:
    """The model's tensors. The optimiser's, which are twice as large, stay on disk."""
    tensors = {}
    for name, value in file.contents["model"].items():
        tensor = file.tensor(value)
        if tensor is None or not isinstance(name, str):
            raise InputError(f"{file.path}: the model's entry {name!s:.100} is not a plain tensor.")
        tensors[name] = tensor
    return tensors


def _rows(tensors: dict[str, Tensor], name: str, path: Path) -> int:
    if name not in tensors or tensors[name].dim() != 2:
        raise InputError(f"{path} lacks the matrix {name}. The model is incomplete, or is one shard of several.")
    return len(tensors[name])


def _version(tensors: dict[str, Tensor], name: str) -> float:
    return float(tensors[name].flatten()[0]) if name in tensors and tensors[name].numel() else 1.0


def _updates(contents: dict[str, Any]) -> int | None:
    match contents.get("optimizer_history"):
        case [*_, {"num_updates": int(updates)}] if 0 <= updates < 2**63:
            return int(updates)
    return None
