import numpy as np
import pytest

from birds.curate.copies.index import BITS, CodeIndex, least_certain, to_codes


@pytest.mark.parametrize("bits", [15, 20])
def test_a_stored_index_finds_every_code_whose_least_certain_bit_has_flipped(bits):
    values = np.random.default_rng(bits).normal(size=(20_000, BITS))
    built = CodeIndex(bits)
    built.add(to_codes(values), np.arange(len(values)))
    index = CodeIndex(bits, map(bytes, built.pack()))
    uncertain = least_certain(values)
    values[np.arange(len(values)), uncertain[:, 0]] *= -1
    found = {}
    for rows, distances, ids in index.search(to_codes(values), uncertain, 1, flips=2):
        found |= zip(rows, zip(distances[:, 0], ids[:, 0], strict=True), strict=True)
    assert found == {row: (1, row) for row in range(len(values))}
