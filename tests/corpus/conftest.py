import gzip

import pytest

from levtprobe.corpus.parts import Part


@pytest.fixture
def part(tmp_path):
    """Save text as a file, and make it a part of a corpus."""

    def call(name, text, saved_as="utf-8", **options):
        content = text.encode(saved_as)
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return Part(tmp_path / name, **options)

    return call


@pytest.fixture
def translated():
    """A part's pairs with single spaces, leaving out those with a blank side."""

    def call(part, langs=("en", "fr")):
        rows = ((" ".join(source.split()), " ".join(target.split())) for source, target, _ in part.rows(langs))
        return [row for row in rows if all(row)]

    return call
