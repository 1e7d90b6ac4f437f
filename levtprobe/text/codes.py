"""Reading BPE codes and sentencepiece models, and checking them against a dictionary."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from levtprobe import limits
from levtprobe.errors import InputError
from levtprobe.text.config import TARGET_CODES
from levtprobe.text.subwords import JOINER, SentencePiece
from levtprobe.text.vocabulary import Vocabulary, read_token_file, token_lines

CodesPaths = tuple[Path, ...]  # Empty, one subword model for both languages, or the source's and then the target's.
CodesArgument = Path | str | Sequence[Path | str] | None

END_OF_WORD = "</w>"
FORCE_A_MODEL = "To use it all the same, pass --force."

_NAMES = ("bpe.codes", "bpecodes", "codes", "code", "sentencepiece.bpe.model", "sentencepiece.model", "spm.model")
# A name with a language, a pair or a size in it, such as ende.code, bpe.codes.en or spm.32k.model.
_QUALIFIED_NAME = re.compile(
    r"[^.].*[._-](bpe)?codes?|(bpe[._-]?)?codes?[._-][\w-]+|.*(spm|sentencepiece|bpe).*\.model"
)
_SENTENCEPIECE = re.compile(rb"\n.{1,2}\n[^\n]+?\x15.{4}", re.DOTALL)  # The record of a first piece and its score.
_VERSION = re.compile(r"#version:\s*(0\.[12])(\.0)*")
_NOT_LEARNED = re.compile(r"madeupword\d+|<.+>|\[\w+\]|__\w+__")  # Padding rows, and tags added by hand.


def parse_codes_paths(argument: CodesArgument) -> CodesPaths:
    """Convert the values of --bpe-codes, or of the Python argument `bpe_codes`, to paths."""
    paths = tuple(map(Path, [argument] if isinstance(argument, str | Path) else argument or ()))
    if len(paths) > 2:
        raise InputError(
            f"--bpe-codes was given {len(paths)} files. Give one for both languages, or the source's and the target's."
        )
    return paths


def list_file_names(directory: Path) -> list[str]:
    """Return the sorted entries of `directory`, or none if it is unreadable, as a path from another machine is."""
    try:
        return sorted(path.name for path in directory.iterdir())
    except (OSError, ValueError):
        return []


def find_codes(directories: Sequence[Path], langs: tuple[str, str], recorded_paths: Sequence[Path] = ()) -> CodesPaths:
    """Search for a standard name, then `recorded_paths`, then qualified names that leave no choice."""
    candidates = [*(directory / name for directory in directories for name in _NAMES), *recorded_paths]
    if path := next(filter(os.path.isfile, candidates), None):
        target_path = path.with_name(TARGET_CODES)
        return (path, target_path) if target_path.is_file() else (path,)
    for directory in directories:
        paths = [directory / name for name in list_file_names(directory) if _QUALIFIED_NAME.fullmatch(name)]
        paths = [path for path in paths if path.is_file() and path.suffix not in (".pt", ".py", ".sh", ".log", ".zip")]
        languages = {path: set(re.split("[._-]", path.name)) & set(langs) for path in paths}
        source_paths, target_paths = ([path for path in paths if languages[path] == {lang}] for lang in langs)
        if len(source_paths) == len(target_paths) == 1:
            return source_paths[0], target_paths[0]
        if len(paths) == 1:
            return (paths[0],)
    return ()


def is_sentencepiece(codes: bytes) -> bool:
    return _SENTENCEPIECE.match(codes[:1024]) is not None


def read_codes(path: Path) -> bytes:
    """A sentencepiece model as it is; subword-nmt's or fastBPE's codes in subword-nmt's form, with a version line."""
    content = read_token_file(path)
    if not is_sentencepiece(content):
        return _canonical(token_lines(content, path), path).encode()
    try:
        pieces_of(content)
    except (RuntimeError, OSError, ValueError):
        raise InputError(f"{path} is a damaged sentencepiece model. Copy it again.") from None
    return content


def _canonical(lines: Iterable[str], path: Path) -> str:
    version, width = None, None
    merges: list[tuple[str, str]] = []
    for number, line in enumerate(lines, 1):
        if not (fields := [field for field in re.split("[ \t\r]", line) if field]):
            continue
        if not merges and not version and line.lstrip().startswith("#version:"):
            if not (header := _VERSION.fullmatch(line.strip())):
                raise InputError(f"{path}, line {number}: only versions 0.1 and 0.2 of BPE codes are known.")
            version = header[1]
            continue
        if not merges and line.startswith("version https://git-lfs"):
            raise InputError(f"{path} is a Git LFS pointer, not the codes. Run `git lfs pull`.")
        width = width or len(fields)
        if len(fields) != width or not (width == 2 or (width == 3 and fields[2].isdigit())):
            raise InputError(
                f"{path}, line {number}: a BPE merge is two pieces (and a count on every line, from fastBPE), "
                f"not {line[:60]!r}. Give the codes that subword-nmt or fastBPE wrote, or a sentencepiece .model file."
            )
        if len(merges) == limits.DICTIONARY_ROWS:
            raise InputError(f"{path} has more than {limits.DICTIONARY_ROWS:,} merges, the limit for BPE codes.")
        merges.append((fields[0], fields[1]))
    if not merges and not version:
        raise InputError(f"{path} is empty. Give the BPE codes that the model was trained with.")
    if not version and all(re.fullmatch(r"-?[\d.]+", right) for _, right in merges):
        raise InputError(f"{path} is a dictionary, not BPE codes. Give the codes or the sentencepiece .model file.")
    if not version:  # 0.1 merges the end of a word as a piece of its own; 0.2 and fastBPE start with it attached.
        rights = {right for _, right in merges}
        attached = END_OF_WORD not in rights and (width == 3 or any(right.endswith(END_OF_WORD) for right in rights))
        version = "0.2" if attached else "0.1"
    return f"#version: {version}\n" + "".join(f"{left} {right}\n" for left, right in merges)


def pieces_of(codes: bytes) -> set[str]:
    """Every token of more than one character that the codes can make."""
    if is_sentencepiece(codes):
        model = SentencePiece(codes).library
        return set(model.id_to_piece(list(range(len(model)))))
    header, *merges = codes.decode().split("\n")
    made = {merge.replace(" ", "") for merge in merges if merge}
    tokens = {piece.removesuffix(END_OF_WORD) if piece.endswith(END_OF_WORD) else piece + JOINER for piece in made}
    return tokens | made if header.endswith("0.1") else tokens


def is_learned(token: str) -> bool:
    """Whether a dictionary's token comes from the text, unlike a padding row or a language tag."""
    return not _NOT_LEARNED.fullmatch(token)


def _find_foreign_tokens(all_codes: Sequence[bytes], symbols: Iterable[str]) -> list[str]:
    """Return the `symbols` that none of `all_codes` can make, if there are too many for them to belong together."""
    learned = [symbol for symbol in symbols if len(symbol.removesuffix(JOINER)) > 1 and is_learned(symbol)]
    made = set().union(*map(pieces_of, all_codes))
    foreign = [symbol for symbol in learned if symbol not in made]
    return foreign if len(foreign) > 20 + len(learned) // 20 else []


def check_codes(all_codes: Sequence[bytes], symbols: Iterable[str], paths: CodesPaths) -> None:
    """Raise InputError if `all_codes`, read from `paths`, cannot have made the dictionary's `symbols`."""
    if foreign := _find_foreign_tokens(all_codes, symbols):
        raise InputError(
            f"{' with '.join(map(str, paths))} does not belong to this dictionary: it cannot make {len(foreign):,} of "
            f"the dictionary's tokens, such as {foreign[0][:60]!r}. Name the model's own codes with --bpe-codes. If "
            f"each language has its own, give the option twice: the source's, then the target's. {FORCE_A_MODEL}"
        )


def read_bpe_vocabulary(path: Path, threshold: int) -> bytes:
    """The pieces of a subword-nmt vocabulary file that occur `threshold` times or more, one on each line."""
    pieces = [piece for piece, count in Vocabulary.read(path).rows() if count >= threshold]
    if not pieces:
        raise InputError(f"No piece in {path} occurs {threshold} times. Check --vocabulary-threshold.")
    return "\n".join(pieces).encode()
