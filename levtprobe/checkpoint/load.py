"""Loading a model of any kind."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from levtprobe.checkpoint.fairseq_import import read_fairseq
from levtprobe.checkpoint.folder import read_model
from levtprobe.checkpoint.locate import locate
from levtprobe.errors import InputError
from levtprobe.model.model import Model
from levtprobe.text.codes import CodesArgument, CodesPaths, parse_codes_paths

Models = Model | str | Path | Sequence[Model | str | Path]


@dataclass(frozen=True)
class LoadOptions:
    """The options that say how a command's models are loaded. All but `tokenized` concern fairseq files only."""

    dictionaries: Path | None = None
    bpe_codes: CodesPaths = ()
    langs: str | None = None
    force: bool = False  # Accept dictionaries and codes that look like another model's.
    data: Path | None = None  # A data folder, which is the last place to look for them.
    tokenized: bool | None = None  # Whether the model reads and writes tokenised text. None keeps its own setting.

    def check_used(self, paths: Sequence[Path]) -> None:
        """Refuse the options for fairseq files if none of these models is such a file."""
        for option, value in (("--dict", self.dictionaries), ("--bpe-codes", self.bpe_codes), ("--langs", self.langs)):
            if value not in (None, ()) and all(path.is_dir() for path in paths):
                found = f"{paths[0].name} is a model folder with its own" if paths else "no model was given"
                raise InputError(f"{option} is for fairseq files, and {found}. Leave it out.")

    def load_each(self, names: Sequence[str | Path], reranker: str | None = None) -> Iterator[Model]:
        """Load models one at a time. The options may also be meant for a `reranker`, which is loaded later."""
        paths = list(map(locate, names))
        self.check_used([*paths, locate(reranker)] if reranker else paths)
        return map(self.read, paths)

    def load(self, name: str | Path) -> Model:
        return next(self.load_each([name]))

    def read_file(self, path: Path) -> tuple[Model, tuple[Path, Path]]:
        """A fairseq file's model, and the paths of its two dictionaries."""
        return read_fairseq(path, self.dictionaries, self.bpe_codes, self.langs, self.force, self.data)

    def read(self, path: Path) -> Model:
        """The model at a path that `locate` gave."""
        model = read_model(path) if path.is_dir() else self.read_file(path)[0]
        if self.tokenized is None:
            return model
        return replace(model, pipeline=model.pipeline.changed(tokenized=self.tokenized))


def load_model(
    name: str | Path,
    dictionaries: Path | str | None = None,
    bpe_codes: CodesArgument = None,
    langs: str | None = None,
    *,
    force: bool = False,
    tokenized: bool | None = None,
) -> Model:
    """Load a bundled model, a model folder, a training run's best model, or a fairseq file.

    For a fairseq file, the next three arguments name its dictionaries' folder, its subword model (or the source's
    and the target's) and its language pair (as in `en-fr`), where these cannot be found from the file. The last two
    are as in `LoadOptions`.
    """
    directory = None if dictionaries is None else Path(dictionaries)
    return LoadOptions(directory, parse_codes_paths(bpe_codes), langs, force, tokenized=tokenized).load(name)


def as_models(models: Models) -> list[Model]:
    """The models that a Python caller gave: one or several, each already loaded or as a name for `load_model`."""
    given = [models] if isinstance(models, Model | str | Path) else models
    return [model if isinstance(model, Model) else load_model(model) for model in given]
