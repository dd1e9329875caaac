"""The many names of the splits: `valid`, `test_images`, `TrainSet`, `seg_train`."""

import re
from functools import lru_cache

from birds.core.names import name_key
from birds.split.rules import SHOWCASE, TEST, TRAIN, VAL

_SPLIT_WORDS = {
    TRAIN: "train|training|trainval|trn|learn",
    VAL: "val|valid|validation|validate|validating|dev",
    TEST: "test|testing|tests|tst|holdout|heldout|eval|evaluation",
    SHOWCASE: "showcase",
}
_PLAIN = r"sets?|data|dataset|datasets|images?|imgs?|photos?|pics?|files?|split|labels?|list|tar"


def words_in(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


@lru_cache(maxsize=4096)
def read_split_name(name: str) -> tuple[str, tuple[str, ...]]:
    """The one split that a name mentions, if any, and its words that say something else."""
    splits, rest = set(), []
    for word in words_in(re.sub(r"(?i)(hold|held)[ _-]out", "holdout", name)):
        if split := _split_of(word):
            splits.add(split)
        elif not re.fullmatch(_PLAIN, word):
            rest.append(word)
    if splits == {TRAIN, VAL}:
        return TRAIN, tuple(rest)
    return (splits.pop() if len(splits) == 1 else ""), tuple(rest)


def split_mentioned(name: str) -> str:
    """The split in any name, `seg_train` and `bullet_train` alike; else empty."""
    return read_split_name(name)[0]


def split_named(name: str) -> str:
    """The split of a name that says nothing else; else empty."""
    split, rest = read_split_name(name)
    return "" if rest else split


def _split_of(word: str) -> str:
    for split, pattern in _SPLIT_WORDS.items():
        if re.fullmatch(rf"({pattern})({_PLAIN})?", word):
            return split
    return ""
