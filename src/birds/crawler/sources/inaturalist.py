"""iNaturalist's API, version 1."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from birds.core.names import name_key
from birds.crawler import licences
from birds.crawler.allowances import INATURALIST_REQUESTS
from birds.crawler.candidates import INATURALIST_KEY, Candidate
from birds.crawler.pacing import Manners
from birds.crawler.sources.observations import (
    Batch,
    Observation,
    ObservationSource,
    Period,
    nearest,
)
from birds.datasets.species_lists import Subject

_SPECIES_LEVEL = 10
# Annotations, as attribute and value.
_DEAD, _EGG, _EVIDENCE, _ORGANISM = (17, 19), (1, 7), 22, 24
_SIZE = re.compile(r"/(?:square|thumb|small|medium|original)(?=\.\w*(?:\?|$))")
_AUTHOR = re.compile(r"(?:\(c\)|©) (.+?), (?:some|all|no) rights reserved")


class INaturalist(ObservationSource):
    name = "inaturalist"
    title = "iNaturalist"
    default_address = "https://api.inaturalist.org/v1"
    manners = Manners("inaturalist-api", connections=1, interval=1.05, wait_when_refused=10)
    largest_page = 200

    def _get(self, path: str, query: Mapping[str, str | int]) -> bytes:
        INATURALIST_REQUESTS.check(self._db)
        INATURALIST_REQUESTS.spend(self._db, 1)
        return super()._get(path, query)

    def _identify(self, subject: Subject) -> Subject:
        name = subject.scientific or subject.name
        taxa = self._taxa(name)
        matches = _matches(name, taxa)
        if len(matches) != 1:
            choices = [_describe(taxon) for taxon in matches or taxa] or self._near_misses(name)
            raise self._doubt("taxon", name, choices, many=bool(matches))
        (taxon,) = matches
        self._tell(name, taxon["name"], taxon.get("rank"))
        return replace(
            subject,
            scientific=subject.scientific or taxon["name"],
            english=subject.english or taxon.get("preferred_common_name") or "",
            taxa=subject.taxa | {self.name: int(taxon["id"])},
        )

    def _taxa(self, name: str) -> list[dict[str, Any]]:
        query = {"q": name, "is_active": "true", "per_page": "100"}
        return list(self._get_json("taxa", query)["results"])

    def _near_misses(self, name: str) -> list[str]:
        """The search forgives no typing error, so ask for the parts that may be right."""
        words = name.split()
        for part in dict.fromkeys([words[0], words[-1], name[:4]]):
            names = {
                spelling: _describe(taxon)
                for taxon in (self._taxa(part) if part != name else ())
                for spelling in (taxon["name"], *_common_names(taxon))
            }
            if near := nearest(name, names):
                return near
        return []

    def _conditions(self) -> dict[str, str]:
        codes = [code for code in self.filters.licences if code.startswith("cc")]
        return self._place() | {"photo_license": ",".join(codes)}

    def _place(self) -> dict[str, str]:
        name = self.filters.place
        if not name or name.isdecimal():
            return {"place_id": name}
        places = self._get_json("places/autocomplete", {"q": name, "per_page": 20})["results"]
        matches = _places_called(name, places)
        if len(matches) == 1:
            return {"place_id": str(matches[0]["id"])}
        choices = [
            f"{place.get('display_name') or place['name']} (--place {place['id']})"
            for place in matches or places
        ]
        raise self._doubt("place", name, choices, many=bool(matches))

    def _fetch(self, taxon: int, period: Period, size: int) -> Batch:
        query: dict[str, str | int] = {
            "taxon_id": taxon,
            "photos": "true",
            "quality_grade": "research",
            "captive": "false",
            "order_by": "id",
            "order": "asc",
            "per_page": size,
            "d1": period.first,
            "d2": period.last,
            "id_above": period.position or "",  # Page numbers end at 10,000 results.
            **self._narrowing,
        }
        reply = self._get_json("observations", query)
        records, total = reply["results"], reply["total_results"]
        last = max((record["id"] for record in records), default=0)
        goes_on = total > len(records) and last > period.position
        return Batch(list(map(read_observation, records)), total, last if goes_on else None)


def read_observation(record: dict[str, Any]) -> Observation:
    user = record.get("user") or {}
    # GBIF calls the observer by the same rule, so their groups agree.
    observer = user.get("name") or user.get("login") or str(user.get("id") or "")
    address = record.get("uri") or f"https://www.inaturalist.org/observations/{record['id']}"
    photos = [
        Candidate(
            large_size(photo["url"]),
            address,
            author=found[1]
            if (found := _AUTHOR.match(photo.get("attribution") or ""))
            else observer,
            licence=licences.spell(photo.get("license_code", "") or _no_code(photo)),
            identity=f"{INATURALIST_KEY}{photo['id']}",
            unwanted="hidden or flagged" if _is_withdrawn(photo) else "",
        )
        for photo in record.get("photos") or ()
        if photo.get("url")
    ]
    return Observation(
        observer, record.get("observed_on") or "", address, photos, _objection(record)
    )


def large_size(url: str) -> str:
    """The version of 1024 pixels: ample for training, at a quarter of the original's bytes."""
    return _SIZE.sub("/large", url)


def _no_code(photo: dict[str, Any]) -> str:
    """A licence code of null means that all rights are reserved."""
    return licences.RESERVED if "license_code" in photo else ""


def _is_withdrawn(photo: dict[str, Any]) -> bool:
    flags = photo.get("flags") or ()
    return bool(photo.get("hidden")) or any(not flag.get("resolved") for flag in flags)


def _objection(record: dict[str, Any]) -> str:
    """Few records are annotated 'alive', so those that say otherwise are what is left out."""
    notes = {
        (note.get("controlled_attribute_id"), note.get("controlled_value_id"))
        for note in record.get("annotations") or ()
        if (note.get("vote_score") or 0) >= 0
    }
    evidence = {value for attribute, value in notes if attribute == _EVIDENCE}
    if _DEAD in notes or _EGG in notes or (evidence and _ORGANISM not in evidence):
        return "dead, or only an egg or a trace"
    if record.get("captive") or record.get("quality_grade", "research") != "research":
        return "captive or not research grade"
    return ""


def _places_called(name: str, places: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Official places come first, because users draw their own under any name."""
    official = [place for place in places if place.get("admin_level") is not None]
    for group, field in itertools.product((official, places), ("display_name", "name")):
        if found := [p for p in group if name_key(p.get(field) or "") == name_key(name)]:
            return found
    return []


def _matches(name: str, taxa: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The taxa that bear exactly this name. The search itself also returns loose matches."""
    key = name_key(name)
    matches = [taxon for taxon in taxa if name_key(taxon["name"]) == key]
    matches = matches or [taxon for taxon in taxa if key in map(name_key, _common_names(taxon))]
    if len({name_key(taxon["name"]) for taxon in matches}) == 1:
        # A species complex bears the name of its oldest species.
        return [taxon for taxon in matches if taxon.get("rank") == "species"] or matches
    species = [taxon for taxon in matches if taxon.get("rank_level") == _SPECIES_LEVEL]
    if len(species) == 1 and all(t["name"].startswith(species[0]["name"]) for t in matches):
        return species  # The others are its own subspecies.
    return matches


def _common_names(taxon: dict[str, Any]) -> list[str]:
    return [name for key in ("preferred_common_name", "matched_term") if (name := taxon.get(key))]


def _describe(taxon: dict[str, Any]) -> str:
    about = taxon.get("preferred_common_name") or taxon.get("iconic_taxon_name")
    return f"{taxon['name']} ({about})" if about else str(taxon["name"])
