"""Where a test set comes from: the user's files, a data folder, one of sacrebleu's sets, or the bundled sample."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path

from levtprobe.errors import InputError
from levtprobe.output_files.output_file import OutputFile
from levtprobe.progress import Progress, silent
from levtprobe.study.data_folder import DataSplit
from levtprobe.study.test_set import TestSet
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.printable import as_unicode
from levtprobe.text.segments import Segments, read_references
from levtprobe.text.wmt import is_wmt
from levtprobe.train.data import MANIFEST


@dataclass(frozen=True)
class DataOptions:
    src: Path | None = None
    ref: Sequence[Path] = ()
    test_set: str | None = None
    tm: Path | None = None
    tm_scores: Path | None = None
    domains: Path | None = None
    init: OutputFile | None = None
    memory_src: Path | None = None
    memory_ref: Path | None = None
    memory_domains: Path | None = None
    encoded: bool = False
    encoding: str = "utf-8"
    folder: Path | None = None
    split: str | None = None

    def __post_init__(self) -> None:
        if sum(source is not None for source in (self.src, self.folder, self.test_set)) > 1:
            raise InputError("Give only one of --src, --data and --test-set.")
        if (self.src and not self.ref and not is_wmt(self.src)) or (self.ref and not (self.src or self.folder)):
            raise InputError("--src and --ref go together. Give both.")
        if self.split is not None and self.folder is None:
            raise InputError("--split chooses a part of --data. Give that too, or leave it out.")
        if (self.memory_ref or self.memory_domains) and not self.memory_src:
            raise InputError("--memory-ref and --memory-domains describe --memory-src. Give that too.")
        if self.memory_src and (self.tm or self.tm_scores):
            raise InputError("--memory-src finds the matches and their similarities. Leave out --tm and --tm-scores.")
        if self.encoded and not (self.src or self.folder):
            raise InputError("--encoded describes the files given with --src and --ref. Give them, or leave it out.")

    @property
    def is_prepared_training_set(self) -> bool:
        """Whether these options name the train split of a `prepare` directory, and no other input."""
        is_split_alone = self == DataOptions(folder=self.folder, split=self.split, encoding=self.encoding)
        return (
            self.split == "train" and is_split_alone and self.folder is not None and (self.folder / MANIFEST).is_file()
        )

    def read(self, pipeline: Pipeline, progress: Progress = silent) -> TestSet:
        text = pipeline.config
        if self.src:
            test = TestSet.read(self.src, self.ref, encoded=self.encoded, encoding=self.encoding)
        elif self.folder:
            test = self._read_split(DataSplit.find(self.folder, self.split or "test", text))
        elif self.test_set:
            test = _public_set(self.test_set, f"{text.source_lang}-{text.target_lang}")
        else:
            test = TestSet.bundled_sample()
        test = test.with_files(self.tm, self.tm_scores, self.domains, self.init, self.encoding, self.encoded)
        if self.memory_src is None:
            return test
        from levtprobe.memory.files import MemoryFiles, find_matches

        memory = MemoryFiles(self.memory_src, self.memory_ref, self.memory_domains, self.encoding, self.encoded)
        queries, langs = test.sources.lines, (text.source_lang, text.target_lang)
        if test.sources.encoded and not self.encoded:  # A data-bin's sources are tokens, and the memory is raw text.
            queries = [pipeline.source.detokenize(line.split()) for line in queries]
        itself = memory.is_read_from(self.src)
        found = find_matches(queries, test.domains, memory, langs, progress=progress, against_itself=itself)
        matches = Segments(f"the matches from {self.memory_ref or self.memory_src}", found.texts, self.encoded)
        return replace(test, matches=matches, scores=Segments("the similarities", list(map(repr, found.similarities))))

    def _read_split(self, split: DataSplit) -> TestSet:
        """Files given with --ref replace the folder's references, as raw text for a data-bin's tokens."""
        given = [file for path in self.ref for file in read_references(path, (), self.encoding, self.encoded)]
        first, *more = given or [split.sentences("target")]
        names = [f"the {split.name} split of {split.folder.resolve().name}", *(path.name for path in self.ref)]
        test = TestSet(split.sentences("source"), first, name=as_unicode(" and ".join(names)), more_references=(*more,))
        matches, domains = split.beside(f"tm.{split.langs[1]}"), split.beside("domain")
        test = test.with_files(matches, matches and split.beside("tm.scores"), domains, None, "utf-8", False)
        return test if len(set(test.domains or ())) > 1 else replace(test, domain_names=None)


def _public_set(name: str, pair: str) -> TestSet:
    from sacrebleu import DATASETS, get_reference_files, get_source_file

    if name not in DATASETS:
        raise InputError(f"sacrebleu has no test set {name!r}. `sacrebleu --list` names them.")
    if pair not in DATASETS[name].langpairs:
        raise InputError(f"{name} has no {pair}, the model's pair. It has {', '.join(DATASETS[name].langpairs)}.")
    try:
        with redirect_stdout(sys.stderr):
            source, references = get_source_file(name, pair), get_reference_files(name, pair)
    except (OSError, SystemExit) as error:
        raise InputError(
            f"sacrebleu could not fetch {name} ({error}). Check the network, or use --src and --ref."
        ) from None
    # sacrebleu lists an XML set's references in an order that changes from one process to the next.
    return replace(TestSet.read(source, sorted(references)), name=f"{name} {pair}")
