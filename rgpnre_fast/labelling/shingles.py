"""A text's wording as a set of shingles, and near-duplicates by MinHash."""

import unicodedata

import numpy as np
import regex
from xxhash import xxh3_64_intdigest

_SHINGLE_BYTES = 6
"""Of UTF-8, so two Chinese characters, three Cyrillic letters or six Latin ones. No script needs spaces."""
_NUMBER, _NOT_WORDING = regex.compile(r"\d+"), regex.compile(r"[^\p{L}\p{M}\p{N}]+")

_NEAR = 0.8
"""The Jaccard similarity from which two texts are near-duplicates."""
_BANDS, _ROWS = 16, 5  # Texts that are just that similar share a band 998 times in 1,000.
_SIGNED_SHINGLES = 512
_MULTIPLIERS = np.array([[xxh3_64_intdigest(bytes([row])) | 1] for row in range(_BANDS * _ROWS)], np.uint64)


def shingles_of(text: str) -> np.ndarray:
    """The sorted hashes of a text's distinct shingles. Case, spacing, punctuation and numbers' values go."""
    wording = _NUMBER.sub("0", _NOT_WORDING.sub("", unicodedata.normalize("NFKC", text).casefold())).encode()
    starts = max(len(wording) - _SHINGLE_BYTES + 1, min(len(wording), 1))
    words = np.ndarray(starts, "<u8", wording + bytes(8), strides=(1,))
    at_character = words[words & np.uint64(0xC0) != 0x80]
    hashes = (at_character & np.uint64(256**_SHINGLE_BYTES - 1)) * _MULTIPLIERS[0]
    return np.unique(hashes ^ hashes >> np.uint64(32))


class SeenTexts:
    """Texts by the bands of their MinHash signatures. A band holds one text, so each check costs the same."""

    def __init__(self) -> None:
        self._by_band: dict[int, np.ndarray] = {}

    def add(self, shingles: np.ndarray) -> bool:
        """Remember a text, unless it has no words or is a near-duplicate. Returns whether it was new."""
        if not len(shingles):
            return False
        # The smallest hashes are a fair sample of a long text.
        signature = (_MULTIPLIERS * shingles[:_SIGNED_SHINGLES]).min(1)
        bands = signature.reshape(_BANDS, _ROWS).sum(1).tolist()
        for band in bands:
            if (other := self._by_band.get(band)) is not None:
                shared = len(np.intersect1d(shingles, other, assume_unique=True))
                if shared >= _NEAR * (len(shingles) + len(other) - shared):
                    return False
        self._by_band.update(dict.fromkeys(bands, shingles))
        return True
