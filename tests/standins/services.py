"""One stand-in for Bing, iNaturalist, GBIF and Commons.

Its replies are the real captures with their records replaced, and it filters and pages as the
services' documentation says.
"""

import copy
import functools
import html
import json
import re
from dataclasses import dataclass
from pathlib import Path

from tests.support import encoded, picture

TAXA = [
    (12716, "Turdus merula", "Eurasian Blackbird", "Eurasian Blackbird"),
    (13094, "Erithacus rubecula", "European Robin", "Robin"),
    (12727, "Turdus migratorius", "American Robin", "Robin"),
]
SWITZERLAND = 7236
PLACES = [  # With their admin_level, which only official places have.
    (SWITZERLAND, "Switzerland", 0),
    (2, "Valais, CH", 10),
    (3, "Valais", None),
    (1, "Little Switzerland, US", None),
]
EVIDENCE = {23: "feather", 24: "organism"}


@dataclass
class Sighting:
    """One observation, which every service offers in its own way."""

    id: int
    observer: str = "observer"
    day: str = "2024-05-01"
    licences: tuple = ("cc-by",)  # One for each photo; None reserves all rights.
    swiss: bool = False
    annotations: tuple = ()

    @property
    def photos(self):
        return [(self.id * 10 + place, code) for place, code in enumerate(self.licences)]


@functools.cache
def photo(number):
    return encoded(picture(number, 128, 112))


class Services:
    def __init__(self, real_data, sightings=()):
        self.captures = Path(real_data) / "site-captures"
        self.sightings = list(sightings)
        self.broken = set()  # Photos that answer 404.
        self.copies = {}  # Photos that show another photo.
        self._json = functools.cache(lambda name: json.loads(self.capture(name)))

    def capture(self, name):
        return (self.captures / name).read_text(encoding="utf-8")

    def __call__(self, request):
        if found := re.match(r"/photos/(\d+)/", request.path):
            number = int(found[1])
            if number in self.copies:
                return encoded(picture(self.copies[number], 128, 112), quality=60)
            return None if number in self.broken else photo(number)
        answer = {
            "/images/async": self._bing,
            "/v1/taxa": self._taxa,
            "/v1/places/autocomplete": self._places,
            "/v1/observations": self._observations,
            "/v1/species/match": self._match,
            "/v1/species/search": self._vernacular,
            "/v1/enumeration/country": lambda *_: [{"iso2": "CH", "title": "Switzerland"}],
            "/v1/occurrence/search": self._occurrences,
            "/w/api.php": self._commons,
        }.get(request.path)
        return answer and answer(request.query, f"http://{request.headers['Host']}")

    def _within(self, first, last, swiss):
        return [
            seen
            for seen in sorted(self.sightings, key=lambda seen: seen.id)
            if first <= seen.day <= (last or "9") and (seen.swiss or not swiss)
        ]

    def _bing(self, query, base):
        page = self.capture("bing/images_2026-02_excerpt.html")
        tile = re.search(r"<li data-idx.*?</li></ul></div></div></div></div></li>", page, re.S)
        numbers = [number for seen in self.sightings for number, _ in seen.photos]
        first = int(query["first"]) - 1
        tiles = []
        for number in numbers[first : first + int(query["count"])] or numbers[:5]:  # It repeats.
            about = {"murl": f"{base}/photos/{number}/a.jpg", "purl": f"{base}/", "t": query["q"]}
            attribute = f' m="{html.escape(json.dumps(about))}"'
            tiles.append(re.sub(r' m="[^"]*"', lambda _, new=attribute: new, tile[0]))
        return page[: tile.start()] + "".join(tiles) + "</ul></div></body></html>"

    def _taxa(self, query, _):
        model = self._json("inaturalist/taxa_search.json")
        words = query["q"].lower()
        results = [
            model["results"][0]
            | {"id": number, "name": name, "preferred_common_name": common, "matched_term": other}
            for number, name, common, other in TAXA
            if words in f"{name} {common}".lower()
        ]
        return model if "colt" in words else model | {"results": results}

    def _places(self, query, _):
        results = [
            {"id": number, "name": name.split(",")[0], "display_name": name, "admin_level": level}
            for number, name, level in PLACES
            if query["q"].lower() in name.lower()
        ]
        return {"results": results}

    def _observations(self, query, base):
        swiss = query.get("place_id") == str(SWITZERLAND)
        codes = set(query.get("photo_license", "").split(",")) - {""}
        found = [
            seen
            for seen in self._within(query.get("d1", ""), query.get("d2"), swiss)
            if seen.id > int(query.get("id_above", 0)) and (not codes or codes & {*seen.licences})
        ]
        page = found[: min(200, int(query["per_page"]))]
        return {"total_results": len(found), "results": [self._observation(s, base) for s in page]}

    def _observation(self, seen, base):
        model = self._json("inaturalist/observations_2023_cc_by_photos.json")["results"][0]
        credit = f"(c) {seen.observer}, some rights reserved"
        photos = [
            model["photos"][0]
            | {"id": number, "license_code": code, "attribution": credit}
            | {"url": f"{base}/photos/{number}/square.jpeg"}
            for number, code in seen.photos
        ]
        notes = [
            {"controlled_attribute_id": attribute, "controlled_value_id": value, "vote_score": 0}
            for attribute, value in seen.annotations
        ]
        return model | {
            "id": seen.id,
            "uri": f"{base}/observations/{seen.id}",
            "observed_on": seen.day,
            "user": {"id": 1, "login": seen.observer},
            "photos": photos,
            "annotations": notes,
        }

    def _match(self, query, _):
        exact = self._json("gbif/species_match_exact.json")
        for number, name, *_ in TAXA:
            if name[:10] == query["name"][:10]:
                kind = "EXACT" if name == query["name"] else "FUZZY"
                return exact | {"usageKey": number, "canonicalName": name, "matchType": kind}
        if query["name"].startswith("Turdus "):
            return exact | {"canonicalName": "Turdus", "rank": "GENUS", "matchType": "HIGHERRANK"}
        if query["name"] == "Motacilla rubecula":
            return exact | {"acceptedUsageKey": 13094, "canonicalName": query["name"]}
        namesakes = [
            exact | {"scientificName": name, "kingdom": kingdom}
            for name, kingdom in [
                ("Oenanthe Vieillot, 1816", "Animalia"),
                ("Oenanthe L.", "Plantae"),
            ]
            if name.startswith(query["name"]) and query.get("verbose") == "true"
        ]
        if len(namesakes) == 1:
            return namesakes[0]
        return self._json("gbif/species_match_none.json") | {"alternatives": namesakes}

    def _vernacular(self, query, _):
        names = [name for _, name, common, _ in TAXA if query["q"].lower() in common.lower()]
        # Viruses and hybrids have no canonical name.
        results = [{"scientificName": "Robin virus"}, *({"canonicalName": name} for name in names)]
        return {"results": results if query["qField"] == "VERNACULAR" else []}

    def _occurrences(self, query, base):
        first, last = query.get("eventDate", ",").replace("*", "").split(",")
        found = self._within(first, last, query.get("country") == "CH")
        start, size = int(query["offset"]), min(300, int(query["limit"]))
        results = [self._occurrence(seen, base) for seen in found[start : start + size]]
        ended = start + size >= len(found)
        return {"offset": start, "endOfRecords": ended, "count": len(found), "results": results}

    def _occurrence(self, seen, base):
        model = self._json("gbif/occurrence_search_excerpt.json")["results"][0]
        media = [
            model["media"][0]
            | {"identifier": f"{base}/photos/{number}/original.jpeg", "creator": seen.observer}
            | {"license": _licence_address(code)}
            for number, code in seen.photos
        ]
        when = f"{seen.day}T12:00"
        evidence = [EVIDENCE[value] for attribute, value in seen.annotations if attribute == 22]
        notes = {"evidenceOfPresence": evidence[0] if len(evidence) == 1 else evidence}
        return model | {
            "vitality": "dead" if (17, 19) in seen.annotations else None,
            "lifeStage": "Egg" if (1, 7) in seen.annotations else None,
            "dynamicProperties": json.dumps(notes) if evidence else None,
            "key": seen.id,
            "recordedBy": seen.observer,
            "eventDate": when,
            "media": media,
        }

    def _commons(self, query, base):
        photos = [(seen, *shot) for seen in self.sightings for shot in seen.photos]
        if query.get("gcmtitle") != "Category:Turdus merula" or not photos:
            return {"batchcomplete": ""}
        start = int(query.get("gcmcontinue", 0))
        pages = {shot[1]: self._file(base, *shot) for shot in photos[start : start + 50]}
        reply = {"batchcomplete": "", "query": {"pages": pages}}
        more = {"continue": {"gcmcontinue": str(start + 50), "continue": "gcmcontinue||"}}
        return reply | more if start + 50 < len(photos) else reply

    def _file(self, base, seen, number, code):
        model = self._json("commons/imageinfo_continue_1.json")["query"]["pages"]["18263872"]
        page = copy.deepcopy(model) | {"pageid": number, "title": f"File:Blackbird {number}.jpg"}
        info = page["imageinfo"][0]
        info |= {"url": f"{base}/full/{number}", "thumburl": f"{base}/photos/{number}/1280px.jpg"}
        info["extmetadata"] |= {
            "Artist": {"value": f'<a href="/wiki/User">{seen.observer}</a>'},
            "DateTimeOriginal": {"value": f"{seen.day} 12:00"},
            "LicenseShortName": {"value": f"{code.upper().replace('-', ' ', 1)} 4.0"},
        }
        return page


def _licence_address(code):
    if code == "cc0":
        return "http://creativecommons.org/publicdomain/zero/1.0/"
    return f"http://creativecommons.org/licenses/{code[3:]}/4.0/" if code else "All rights reserved"
