"""The Swiss species that ship with birds, and the names that each answers to."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from birds.core.names import name_key
from birds.core.tables import read_table


@dataclass(frozen=True)
class Species:
    """A subject to collect. `name` is its class; names that are unknown are empty."""

    name: str
    scientific: str = ""
    english: str = ""
    german: str = ""

    @property
    def aliases(self) -> tuple[str, ...]:
        names = (self.name, self.scientific, self.english, self.german)
        return tuple(name for name in names if name)


@cache
def swiss_species() -> tuple[Species, ...]:
    columns = ("name", "scientific", "english", "german")
    path = Path(__file__).with_name("data") / "swiss_species.csv"
    rows = read_table(path, dict.fromkeys(columns, ()), required=columns)
    return tuple(Species(**row.cells) for row in rows)


def known_aliases(name: str) -> tuple[str, ...]:
    """All names of the Swiss species called `name`, or none if there is no such species."""
    for species in swiss_species():
        if name_key(name) in map(name_key, species.aliases):
            return species.aliases
    return ()
