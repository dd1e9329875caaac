"""Codes of a whole picture, which find the copies that kept its framing.

They are made of the cosine terms that no mirror or quarter turn changes. One describes the
detail. Three describe only the darkest pixels, which are all that is left of a washed-out copy.
"""

from functools import lru_cache

import cv2
import numpy as np

from birds.curate.copies.index import BITS, UNCERTAIN_BITS, least_certain, to_codes
from birds.curate.copies.sketch import WHITE, Array, Sketch, cumulative_shares, resized
from birds.curate.copies.tones import detail

_SIDE = 56
_TERMS = 19
_DARK_SHARES = (0.003, 0.02, 0.12)
_FAINTEST_MARK = 8  # Grey levels. A picture with less range than this is blank.

# Each code is filed eight times, each time starting at another bit.
SIGNATURE = np.dtype([("code", "<u4", 4), ("uncertain", "u1", UNCERTAIN_BITS), ("asks", "?")])
_ROLLED = (np.arange(BITS) + np.arange(0, BITS, 16)[:, None]) % BITS

_PAIRS = sorted((u * u + v * v, u, v) for u in range(_TERMS) for v in range(u + 1))
_, _ROWS, _COLUMNS = np.array(_PAIRS[3 : 3 + BITS]).T


def signatures(sketch: Sketch) -> Array:
    """Records of `SIGNATURE`; none for a blank picture."""
    red, green, blue = cv2.split(sketch.pixels)
    darkest_channel = cv2.min(cv2.min(red, green), blue)
    if np.ptp(darkest_channel) < _FAINTEST_MARK and np.ptp(sketch.grey) < _FAINTEST_MARK:
        return np.empty(0, SIGNATURE)
    shares = cumulative_shares(darkest_channel)
    limits = np.minimum(shares.searchsorted(_DARK_SHARES) + 2, WHITE).astype(np.float32)
    inks = np.maximum(limits[:, None, None] - darkest_channel, 0)
    whole = detail(resized(sketch.grey, _SIDE, _SIDE))
    terms = np.vstack((_symmetric_terms(whole[None]), _symmetric_terms(inks)))
    values = terms.take(_ROLLED, axis=1).reshape(-1, BITS)
    records = np.empty(len(values), SIGNATURE)
    records["code"] = to_codes(values)
    records["uncertain"] = least_certain(values)
    # Any picture can be the source of a washed-out one, but only these look for their source.
    records["asks"] = cumulative_shares(sketch.pixels)[WHITE] < 0.65
    records["asks"][: len(_ROLLED)] = True
    return records


def _symmetric_terms(images: Array) -> Array:
    terms = _even_cosines(images.shape[1]) @ images @ _even_cosines(images.shape[2]).T
    return terms[:, _ROWS, _COLUMNS] + terms[:, _COLUMNS, _ROWS]


@lru_cache(maxsize=512)
def _even_cosines(length: int) -> Array:
    places = (np.arange(length) + 0.5) / length
    return np.cos(2 * np.pi * np.arange(_TERMS)[:, None] * places).astype(np.float32)
