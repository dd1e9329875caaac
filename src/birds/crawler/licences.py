"""Licences as the sources write them, in one spelling, and the `--licence` filter."""

import re
from collections.abc import Iterable

from birds.core.errors import unknown_name

RESERVED = "all rights reserved"
UNKNOWN = "unknown"
NOT_STATED = "licence unknown"
OPEN = (
    "pd",
    "cc0",
    "cc-by",
    "cc-by-sa",
    "cc-by-nd",
    "cc-by-nc",
    "cc-by-nc-sa",
    "cc-by-nc-nd",
)
_SETS = {"cc": OPEN, "commercial": OPEN[:4], "public-domain": OPEN[:2]}

_CC_ADDRESS = re.compile(r"^(?:https?://)?(?:www\.)?creativecommons\.org/(licenses|publicdomain)/")
_ENDING = r"(?:-international|-unported|-generic|-universal)?(?:-legalcode.*|-deed.*)?-?"
_CC_BY = re.compile(
    rf"cc-by((?:-n[cd]|-sa)*)(?:-(\d)[.-](\d)(-(?!n[cd]|sa)[a-z]{{2,3}})?)?{_ENDING}"
)
_CC0 = re.compile(rf"cc(?:-?0|-zero)(?:-1[.-]0)?{_ENDING}")
_PUBLIC_DOMAIN = re.compile(rf"(?:pdm?|public-domain(?:-mark)?|cc-mark)(?:-1[.-]0)?{_ENDING}")


def spell(text: str) -> str:
    """A code such as `cc-by-sa-4.0` if the whole text is a known licence; else the text."""
    text = " ".join(text.split())
    code = re.sub(r"[\s_/]+", "-", _CC_ADDRESS.sub("cc-", text.lower()))
    if found := _CC_BY.fullmatch(code):
        terms, major, minor, country = found.groups("")
        version = f"-{major}.{minor}{country}" if major else ""
        return f"cc-by{terms.replace('-nd-nc', '-nc-nd')}{version}"
    if _CC0.fullmatch(code):
        return "cc0"
    if _PUBLIC_DOMAIN.fullmatch(code):
        return "pd"
    return {"all-rights-reserved": RESERVED, UNKNOWN: ""}.get(code, text)


def family(licence: str) -> str:
    """What the filter goes by: the code without its version."""
    return re.sub(r"-\d\.\d(-[a-z]+)?$", "", licence) if licence else UNKNOWN


def parse_filter(words: Iterable[str]) -> tuple[str, ...]:
    """The families that `--licence` allows. Empty allows everything."""
    allowed: set[str] = set()
    for word in filter(None, (part.strip() for text in words for part in text.split(","))):
        name = word.lower()
        if name == "any":
            return ()
        if name in _SETS:
            allowed.update(_SETS[name])
        elif (code := family(spell(name))) in (*OPEN, UNKNOWN):
            allowed.add(code)
        else:
            raise unknown_name("licence", word, [*OPEN, *_SETS, UNKNOWN, "any"])
    return tuple(sorted(allowed))


def objection(licence: str, allowed: tuple[str, ...]) -> str:
    """Why the filter refuses a photo; empty if it does not."""
    if not allowed or family(licence) in allowed:
        return ""
    return "another licence" if licence else NOT_STATED
