"""GBIF's API, version 1, with its backbone taxonomy."""

import re
from dataclasses import replace
from typing import Any

from birds.core.errors import RequestError
from birds.core.names import name_key
from birds.crawler import licences
from birds.crawler.candidates import INATURALIST_KEY, Candidate, inaturalist_identity
from birds.crawler.pacing import Manners
from birds.crawler.sources.base import SourceStoppedError
from birds.crawler.sources.inaturalist import large_size
from birds.crawler.sources.observations import (
    Batch,
    Observation,
    ObservationSource,
    Period,
    nearest,
)
from birds.datasets.species_lists import Subject

MAX_RECORDS = 100_000  # Paging ends here.
_BACKBONE = "d7dddbf4-2cf0-4f39-9b2a-bb099caae36c"
_INATURALIST_DATASET = "50c9509d-22c7-4a22-a47d-8c48425ef4a7"
_ACCEPTED_SPECIES = {"rank": "SPECIES", "status": "ACCEPTED"}
# iNaturalist's annotation, inside free text that is mostly JSON. Its value is a word or a list.
_EVIDENCE = re.compile(r'"evidenceOfPresence"\s*:\s*(\[[^]]+\]|"[^"]+")')
_GADM_AREA = re.compile(r"[A-Z]{3}(\.\d+)+_\d")


class Gbif(ObservationSource):
    name = "gbif"
    title = "GBIF"
    default_address = "https://api.gbif.org/v1"
    manners = Manners("gbif-api", connections=1, interval=0.5, wait_when_refused=5)
    largest_page = 300

    def _identify(self, subject: Subject) -> Subject:
        name = subject.scientific or subject.name
        query = {"name": name[0].upper() + name[1:], "verbose": "true"}
        match = self._get_json("species/match", query)
        # FUZZY is a guess at the spelling, and HIGHERRANK is the genus or more.
        if match["matchType"] != "EXACT":
            raise self._no_single_taxon(name, match)
        key = match.get("acceptedUsageKey") or match["usageKey"]
        scientific = subject.scientific or match.get("canonicalName") or name
        accepted = match.get("species") if match.get("acceptedUsageKey") else None
        self._tell(name, accepted or scientific, match.get("rank"))
        return replace(subject, scientific=scientific, taxa=subject.taxa | {self.name: int(key)})

    def _no_single_taxon(self, name: str, match: dict[str, Any]) -> RequestError:
        usages = [match, *(match.get("alternatives") or ())]
        namesakes = [use for use in usages if use["matchType"] == "EXACT"]
        if len(namesakes) > 1:  # The name's author tells them apart.
            choices = [f"{use['scientificName']} ({use.get('kingdom', '?')})" for use in namesakes]
            return self._doubt("taxon", name, choices, many=True)
        near = [use for use in usages if use["matchType"] in ("EXACT", "FUZZY")]
        names = (use.get("canonicalName") for use in near or self._commonly_called(name))
        return self._doubt("taxon", name, list(dict.fromkeys(filter(None, names))), many=False)

    def _commonly_called(self, name: str) -> list[dict[str, Any]]:
        """Good only for suggestions: 'polar bear' brings up a sponge first."""
        query = {"q": name, "qField": "VERNACULAR", "datasetKey": _BACKBONE, "limit": "8"}
        try:
            reply = self._get_json("species/search", query | _ACCEPTED_SPECIES)
        except SourceStoppedError:
            return []
        return list(reply["results"])

    def _conditions(self) -> dict[str, str]:
        """No licence is sent: GBIF's filter goes by the record's, not the photo's."""
        place = self.filters.place
        if not place or _GADM_AREA.fullmatch(place):
            return {"gadmGid": place}
        try:
            countries = self._get_json("enumeration/country", {})
        except SourceStoppedError:
            if re.fullmatch("[A-Za-z]{2}", place):  # A code can do without the list.
                return {"country": place.upper()}
            raise
        for country in countries:
            spellings = (country.get(key) or "" for key in ("title", "iso2", "iso3", "enumName"))
            if name_key(place) in map(name_key, spellings):
                return {"country": country["iso2"]}
        titles = {row["title"]: f"{row['title']} (--place {row['iso2']})" for row in countries}
        raise self._doubt("country", place, nearest(place, titles), many=False)

    def _fetch(self, taxon: int, period: Period, size: int) -> Batch:
        days = f"{period.first or '*'},{period.last or '*'}"
        query: dict[str, str | int] = {
            "taxonKey": taxon,
            "mediaType": "StillImage",
            "basisOfRecord": "HUMAN_OBSERVATION",
            "occurrenceStatus": "PRESENT",
            "eventDate": days if period.first or period.last else "",
            "limit": min(size, MAX_RECORDS - period.position),
            "offset": period.position,
            **self._narrowing,
        }
        reply = self._get_json("occurrence/search", query)
        records = reply["results"]
        position = period.position + len(records)
        ended = reply["endOfRecords"] or not records or position >= MAX_RECORDS
        ended = ended or reply.get("offset", period.position) != period.position
        return Batch(
            list(map(read_occurrence, records)), reply["count"], None if ended else position
        )


def read_occurrence(record: dict[str, Any]) -> Observation:
    address = f"https://www.gbif.org/occurrence/{record['key']}"
    observer = record.get("recordedBy") or ""
    photos = [
        _photo(media, record, address)
        for media in record.get("media") or ()
        if media.get("identifier") and _is_picture(media)
    ]
    day = re.match(r"\d{4}(-\d\d){0,2}", record.get("eventDate") or "")
    return Observation(observer, day[0] if day else "", address, photos, _objection(record))


def _is_picture(media: dict[str, Any]) -> bool:
    kind = media.get("type")
    return kind == "StillImage" if kind else (media.get("format") or "image").startswith("image")


def _photo(media: dict[str, Any], record: dict[str, Any], address: str) -> Candidate:
    url, identity = media["identifier"], ""
    if record.get("datasetKey") == _INATURALIST_DATASET:
        found = re.search(r"/photos/(\d+)/", url)
        identity = f"{INATURALIST_KEY}{found[1]}" if found else ""
    return Candidate(
        large_size(url) if inaturalist_identity(url) else url,
        media.get("references") or record.get("references") or address,
        author=media.get("creator") or media.get("rightsHolder") or "",
        licence=licences.spell(media.get("license") or ""),
        identity=identity,
    )


def _objection(record: dict[str, Any]) -> str:
    if record.get("basisOfRecord", "HUMAN_OBSERVATION") != "HUMAN_OBSERVATION":
        return "a specimen, or not seen by a person"
    fields = ("vitality", "lifeStage", "degreeOfEstablishment")
    said = {str(record.get(field)).lower() for field in fields}
    evidence = _EVIDENCE.search(str(record.get("dynamicProperties")))
    if said & {"dead", "egg"} or (evidence and "organism" not in evidence[1].lower()):
        return "dead, or only an egg or a trace"
    return "captive or not research grade" if said & {"captive", "cultivated"} else ""
