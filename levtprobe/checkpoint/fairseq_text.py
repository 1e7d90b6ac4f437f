"""Finding a fairseq checkpoint's language pair, dictionaries and subword model, none of which is in the file."""

import os
import re
from functools import cache
from itertools import product
from pathlib import Path

from levtprobe.checkpoint.fairseq_settings import FairseqSettings
from levtprobe.errors import InputError
from levtprobe.text.codes import CodesPaths, find_codes, list_file_names
from levtprobe.text.languages import base_language, parse_langs, resolve
from levtprobe.text.vocabulary import Vocabulary

Pair = tuple[str, str]


def dictionary_path(folder: Path, language: str) -> Path:
    return folder / f"dict.{language}.txt"


def _recorded(settings: FairseqSettings, name: str) -> list[Path]:
    """Where a recorded path may be now. If relative, it starts where training ran: often above the checkpoint."""
    recorded = settings.get(name, "").split(":")[0]
    if not recorded:
        return []
    return list(dict.fromkeys(base / recorded for base in [*settings.where.resolve().parents[:3], Path.cwd()]))


def search_folders(settings: FairseqSettings, given: Path | None) -> list[Path]:
    """The folders that may hold the dictionaries and the codes, likeliest first."""
    if given is not None and not given.is_dir():
        raise InputError(f"--dict {given} is not a folder. Name the folder that holds dict.LANG.txt.")
    beside = [settings.where.parent, settings.where.resolve().parent]
    folders = [*([given] if given else []), *beside, *_recorded(settings, "data")]
    unique: dict[Path, Path] = {}
    for folder in folders:
        unique.setdefault(Path(os.path.abspath(folder)), folder)  # noqa: PTH100
    return list(unique.values())


def find_checkpoint_codes(settings: FairseqSettings, directories: list[Path], langs: Pair) -> CodesPaths:
    """Search `directories`, and the paths that the checkpoint records, for its subword models."""
    recorded_paths = []
    for name in ("bpe_codes", "sentencepiece_model"):
        paths = _recorded(settings, name)
        recorded_paths += [directory / path.name for directory in directories for path in paths[:1]] + paths
    return find_codes(directories, langs, recorded_paths)


def _named_pairs(settings: FairseqSettings, folders: list[Path]) -> list[Pair]:
    """The pair in the settings, else the pairs in the names of binarised files, such as train.en-fr.en.bin."""
    source, target = settings.get("source_lang", ""), settings.get("target_lang", "")
    if source and target:
        return [(source, target)]
    for folder in folders:
        names = (re.fullmatch(r"[^.]+\.([^.-]+)-([^.-]+)\.[^.]+\.(bin|idx)", name) for name in list_file_names(folder))
        if pairs := sorted({(found[1], found[2]) for found in names if found}):
            return pairs
    return []


def _asked_pair(langs: str, named: list[Pair], where: Path) -> Pair:
    pair = parse_langs(langs)
    # It may give real names to what the files call `src` and `tgt`, but not turn one language into another.
    for recorded in named if pair not in named else ():
        renamed = [
            name for name, asked in zip(recorded, pair, strict=True) if base_language(name) != base_language(asked)
        ]
        if recorded == pair[::-1] or any(len(name) == 2 and resolve(name) for name in renamed):
            source, target = recorded
            raise InputError(f"{where} translates {source} into {target}, and --langs says {langs}. Leave it out.")
    return pair


def find_dictionaries(
    settings: FairseqSettings, folders: list[Path], langs: str | None, rows: tuple[int, int], joined: bool
) -> tuple[Pair, tuple[Path, Path], tuple[Vocabulary, Vocabulary]]:
    """The languages, and the files and contents of two dictionaries whose sizes are the embeddings' `rows`."""
    where, read = settings.where, cache(Vocabulary.read)
    named = _named_pairs(settings, [*folders, *_recorded(settings, "data")])
    asked = None if langs is None else _asked_pair(langs, named, where)
    pairs = [asked, *named[: len(named) == 1]] if asked else named
    misfit = None
    for folder in folders:
        present = [found[1] for name in list_file_names(folder) if (found := re.fullmatch(r"dict\.(.+)\.txt", name))]
        candidates = [pair for pair in pairs if set(pair) <= set(present)][: 1 if asked else None]
        if not pairs:
            candidates = [(source, target) for source, target in product(present, present) if source != target]
        fitting = []
        for pair in candidates:
            paths = dictionary_path(folder, pair[0]), dictionary_path(folder, pair[1])
            vocabularies = read(paths[0]), read(paths[1])
            if problem := _misfit(paths, vocabularies, rows, joined):
                misfit = min(misfit or problem, problem, key=lambda found: found[0])
            else:
                fitting.append((asked or pair, paths, vocabularies))
        if len(fitting) > 1:
            choices = " or ".join("-".join(pair) for pair, _, _ in fitting[:6])
            raise InputError(
                f"{where} does not record its language pair, which may be {choices}. Give it with --langs."
            )
        if fitting:
            return fitting[0]
        if misfit:  # Never look past dictionaries that the user has put nearer to the model.
            raise InputError(f"{where}: {misfit[1]}. Name the folder of the model's own dictionaries with --dict.")
    names = " and ".join(dict.fromkeys(f"dict.{language}.txt" for language in (pairs or [("SRC", "TGT")])[0]))
    raise InputError(
        f"{where} needs {names}, which are not in {' or '.join(map(str, folders))}. Name their folder with --dict"
        + ("." if pairs else ", and the language pair with --langs.")
    )


def _misfit(
    paths: tuple[Path, Path], vocabularies: tuple[Vocabulary, Vocabulary], rows: tuple[int, int], joined: bool
) -> tuple[int, str] | None:
    """By how many rows two dictionaries miss the embeddings, and what is wrong, or None if they fit."""
    sizes = len(vocabularies[0]), len(vocabularies[1])
    distance = abs(sizes[0] - rows[0]) + abs(sizes[1] - rows[1])
    for path, side, size, needed in zip(paths, ("source", "target"), sizes, rows, strict=True):
        if size != needed:
            swapped = ", as if the two languages were swapped" if sizes[::-1] == rows else ""
            return distance, f"its {side} embedding has {needed} rows, and {path} gives {size} symbols{swapped}"
    if joined and vocabularies[0] != vocabularies[1]:
        return 0, f"it has one dictionary for both languages, and {paths[0]} and {paths[1]} differ"
    return None
