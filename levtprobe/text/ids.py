"""Token ids. A sentence is a tuple of them, without its two markers."""

Ids = tuple[int, ...]

BOS, PAD, EOS, UNK = range(4)
PLACEHOLDER = -1  # The network sees UNK here; traces keep the two apart.
MAX_GAP = 255
