"""Google's markup: every selector, the scripts that read a page, and its embedded records."""

import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, urlsplit

from birds.crawler import licences
from birds.crawler.candidates import Candidate

SELECTORS = {
    "tile": 'div[data-attrid="images universal"]',
    "tileLink": 'a[href*="imgurl="]',
    "thumbnail": "h3 a img, img",
    "results": "#rso, #search",
    "more": 'a[jsname="oHxHid"]',
    "spinner": '[role="progressbar"]',
    "captcha": "form#captcha-form, .g-recaptcha, [data-sitekey]",
    "rejectOverlay": "button#W0wltc",
    "rejectForm": 'form:has(input[name="set_eom"][value="true"]) :is(button, [type="submit"])',
    "needsScript": "#yvlrue",
    "browserError": "body.neterror, body.ssl",
    "noResultsText": "did not match any|aren.t (any|many)[^.]* matches|no results found",
}

_PRELUDE = """
const [S] = arguments;
const all = (selector) => [...document.querySelectorAll(selector)];
const shown = (selector) => all(selector).find((node) => node.getClientRects().length);
"""

# What kind of page this is, how many tiles it has, and whether more are on their way.
STATE = (
    _PRELUDE
    + """
const tiles = all(S.tile).length, results = document.querySelector(S.results);
const kind = () => {
  if (/^\\/sorry\\b/.test(location.pathname) || location.hostname.startsWith("sorry.")
      || shown(S.captcha)) return "captcha";
  if (shown(S.rejectOverlay) || shown(S.rejectForm)) return "consent";
  if (tiles) return "tiles";
  if (all(S.browserError).length) return "unreachable";
  if (document.readyState !== "complete") return "unknown";
  if (new RegExp(S.noResultsText, "i").test(document.body?.innerText ?? "")
      || (results && !results.querySelector("img, a") && !results.innerText.trim())) return "empty";
  return all(S.needsScript).length ? "script" : "unknown";
};
const status = performance.getEntriesByType("navigation")[0]?.responseStatus ?? 0;
return {kind: kind(), tiles, status, busy: Boolean(shown(S.spinner))};
"""
)
REJECT_COOKIES = _PRELUDE + "(shown(S.rejectOverlay) ?? shown(S.rejectForm))?.click();"
# Up a little first: a page that is already at its end would see no scrolling.
SCROLL = (
    _PRELUDE
    + """
scrollBy(0, -300);
setTimeout(() => scrollTo(0, document.documentElement.scrollHeight), 30);
"""
)
ASK_FOR_MORE = (
    _PRELUDE
    + """
const more = shown(S.more), leadsAway = more?.host && more.host !== location.host;
if (more && !leadsAway) more.click();
return Boolean(more) && !leadsAway;
"""
)
TILES = (
    _PRELUDE
    + """
return all(S.tile).map((tile) =>
  [tile.dataset.docid ?? "", tile.dataset.lpage ?? "", tile.querySelector(S.tileLink)?.href ?? ""]);
"""
)
DATA = """
let live = "";
try { live = JSON.stringify(window.W_jd ?? {}); } catch {}
return JSON.stringify([...document.scripts].map((script) => script.text).concat(live).join("\\n"));
"""
# A tile's link gets its address only when the pointer has been on it.
POINT_AT = (
    _PRELUDE
    + """
const tiles = all(S.tile);
for (const index of arguments[1]) {
  const target = tiles[index]?.querySelector(S.thumbnail) ?? tiles[index];
  for (const type of ["mouseover", "mousedown", "mouseup", "contextmenu"])
    target?.dispatchEvent(new MouseEvent(type, {bubbles: true, cancelable: true, button: 2}));
}
"""
)
HAS_LINK = _PRELUDE + "return Boolean(all(S.tile)[arguments[1]]?.querySelector(S.tileLink));"
BRING_INTO_VIEW = (
    _PRELUDE
    + """
const tile = all(S.tile)[arguments[1]], thumbnail = tile.querySelector(S.thumbnail);
tile.scrollIntoView({block: "center"});
return thumbnail?.getClientRects().length ? thumbnail : tile;
"""
)

_RECORD = re.compile(r'\[\s*0\s*,\s*"[^"\\]{1,200}"\s*,\s*\[\s*"')
_THUMBNAIL_HOST = re.compile(r"https?://encrypted-tbn\d*\.gstatic\.com/")
_CLOSED_HOST = re.compile(r"https?://(lookaside\.[^/]+|www\.tiktok\.com)/")


@dataclass(frozen=True)
class Tile:
    docid: str
    page: str
    link: str


def read_records(scripts: str) -> dict[str, Candidate]:
    """The originals that a page's scripts describe, by the id of their tile."""
    decoder, records = json.JSONDecoder(), {}
    for start in _RECORD.finditer(scripts):
        try:
            record, _ = decoder.raw_decode(scripts, start.start())
        except ValueError:
            continue
        if url := _text_at(record, 3, 0):
            # Stock agencies give a page of terms here, which names no licence.
            licence = licences.spell(_text_at(record, 9, "2006", 11, 1))
            known = licences.family(licence) in licences.OPEN
            page = _text_at(record, 9, "2003", 2)
            records[record[1]] = _original(url, page, licence if known else "")
    return records


def read_link(tile: Tile) -> Candidate | None:
    """The original that a tile's /imgres link names."""
    query = parse_qs(urlsplit(tile.link).query)
    if "imgurl" not in query:
        return None
    return _original(query["imgurl"][0], query.get("imgrefurl", [tile.page])[0])


def _original(url: str, page: str, licence: str = "") -> Candidate:
    unwanted = ""
    if _THUMBNAIL_HOST.match(url):
        unwanted = "only a thumbnail"
    elif _CLOSED_HOST.match(url):
        unwanted = "host serves search engines only"
    return Candidate(url, page, licence=licence, unwanted=unwanted)


def _text_at(value: Any, *path: int | str) -> str:
    try:
        for step in path:
            value = value[step] if not isinstance(value, str) else None
    except (LookupError, TypeError):
        return ""
    return value if isinstance(value, str) else ""
