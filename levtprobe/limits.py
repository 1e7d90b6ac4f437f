"""The sizes past which input is refused. docs/limits.md lists them."""

LINE_CHARACTERS = 100_000
TEST_SET_LINES = 1_000_000
MEAN_LINE_CHARACTERS = 500  # Times the limit on lines, it bounds a file that is read whole.
CORPUS_LINES = 500_000_000
DICTIONARY_ROWS = 2_000_000
CHECKPOINT_BYTES = 64 * 2**30
ARCHIVE_BYTES = 128 * 2**30
DOCUMENT_BYTES = 2**30  # Formats that are parsed whole.
SETTINGS_BYTES = 2**20
POSITIONS = 65_536
ROUNDS = 1_000
BEAM = 64
DOMAINS = 200
MEMORY_LINES = 20_000_000
CACHED_WORDS = 2**18  # In each cache of the text pipeline.
EXPLAINED_TOKENS = 300
