"""A stand-in for Google Images, cut from the real capture when a test runs.

As on the real page, the first batch of tiles comes with embedded records, and later batches
arrive on scrolling and get their /imgres link only under the pointer. No capture of the consent
forms exists, so those follow published descriptions.
"""

import contextlib
import copy
import json
import re
from pathlib import Path
from urllib.parse import urlencode

from tests.standins.server import Reply, serve

_SCRIPT = """
const links = {};
let next = %(batch)d, loading = false;
async function more() {
  if (loading || next === null) return;
  loading = true;
  const batch = await (await fetch(`/async/more${location.search}&start=${next}`)).json();
  if (batch.sorry) { location = "/sorry/index"; return; }
  Object.assign(links, batch.links);
  document.querySelector("#rso").insertAdjacentHTML("beforeend", batch.html);
  next = batch.next;
  loading = false;
}
addEventListener("scroll", () => {
  if (!%(button)d && scrollY + innerHeight > document.body.scrollHeight - 200) more();
});
addEventListener("mousedown", (event) => {
  const tile = event.target.closest("[data-docid]");
  if (links[tile?.dataset.docid] && (event.isTrusted || !%(real_pointer)d))
    tile.querySelector("h3 a").href = links[tile.dataset.docid];
});
"""
_BUTTON = '<a jsname="oHxHid" href="#" onclick="more(); return false">More results</a>'
_OVERLAY = """<div id="xe7COe" style="position:fixed;inset:0;background:white">
<button id="L2AGLb" onclick="document.cookie='SOCS=accepted';location.reload()">Accept all</button>
<button id="W0wltc" onclick="document.cookie='SOCS=rejected';location.reload()">Reject all</button>
</div>"""
_CONSENT_FORM = """<form action="/save?{0}" method="post">
<input type="hidden" name="set_eom" value="{1}"><button>{2}</button></form>"""


class GoogleSite:
    """`photos` maps a word or name to the files (or bytes) of every query that contains it."""

    def __init__(self, real_data, photos, *, batch=100, consent=None, captcha_after=None, **page):
        self.captures = Path(real_data) / "site-captures" / "google"
        self.photos = {name.lower(): list(files) for name, files in photos.items()}
        self.batch, self.consent, self.captcha_after = batch, consent, captcha_after
        self.page = {"button": False, "real_pointer": False, "batch": batch} | page
        self.batches_served = 0
        capture = self.capture("images_2024-09_with_data.html")
        self.head = capture[: capture.index('<div jsname="dTDiAc"')]
        self.tile = re.findall(r'^<div jsname="dTDiAc".*$', capture, re.MULTILINE)[1]
        start = capture.index("var m=") + len("var m=")
        data, end = json.JSONDecoder().raw_decode(capture, start)
        self.docid = re.search(r'data-docid="(.*?)"', self.tile)[1]
        self.key = re.search(rf"{self.docid};([^\"]+)", self.tile)[1]
        self.record, self.script_end = data[self.key], capture[end:]

    def capture(self, name):
        return (self.captures / name).read_text(encoding="utf-8")

    def __call__(self, request):
        if request.path.startswith("/photo/"):
            _, _, group, number = request.path.removesuffix(".jpg").split("/")
            photo = list(self.photos.values())[int(group)][int(number)]
            return photo.read_bytes() if isinstance(photo, Path) else photo
        if request.path == "/sorry/index":
            return Reply(self.capture("sorry_2026-06.html"), 429)
        if request.path == "/consent":
            forms = [("false", "Accept all"), ("true", "Reject all")]
            return "".join(_CONSENT_FORM.format(urlencode(request.query), *form) for form in forms)
        if request.path == "/save":
            choice = "rejected" if request.body == b"set_eom=true" else "accepted"
            back = f"/search?{urlencode(request.query)}"
            return Reply(status=303, headers={"Location": back, "Set-Cookie": f"SOCS={choice}"})
        return self._results(request) if request.path in ("/search", "/async/more") else None

    def _results(self, request):
        is_page = request.path == "/search"
        if self.consent and "SOCS" not in request.headers.get("Cookie", ""):
            if self.consent == "overlay":
                return f"{self.head}</div></div>{_OVERLAY}"
            return Reply(status=302, headers={"Location": f"/consent?{urlencode(request.query)}"})
        self.batches_served += 1
        if self.captcha_after is not None and self.batches_served > self.captcha_after:
            sorry = Reply(status=302, headers={"Location": "/sorry/index"})
            return sorry if is_page else {"sorry": True}
        base, start = f"http://{request.headers['Host']}", int(request.query.get("start", 0))
        ids = self._matches(request.query["q"])
        shown = ids[start : start + self.batch]
        tiles = "\n".join(self._tile(base, docid) for docid in shown)
        if is_page:
            return self._page(base, shown, tiles)
        links = {docid: self._link(base, docid) for docid in shown}
        after = start + self.batch
        return {"html": tiles, "links": links, "next": after if after < len(ids) else None}

    def _matches(self, query):
        return [
            f"{group}-{number}"
            for group, (name, files) in enumerate(self.photos.items())
            if re.search(rf"\b{re.escape(name)}\b", query.lower())
            for number in range(len(files))
        ]

    def _tile(self, base, docid):
        tile = self.tile.replace(self.docid, docid).replace(self.key, f"key{docid}")
        return re.sub(r'https://[^"]+', f"{base}/page/{docid}", tile)

    def _link(self, base, docid):
        query = {"imgurl": _original(base, docid), "imgrefurl": f"{base}/page/{docid}"}
        return f"/imgres?{urlencode(query | {'tbnid': docid})}"

    def _page(self, base, ids, tiles):
        records = {}
        for docid in ids:
            records[f"key{docid}"] = copy.deepcopy(self.record)
            record = records[f"key{docid}"][1]
            record[1], record[2][0] = docid, f"{base}/thumbnail/{docid}"
            record[3][0], record[9]["2003"][2] = _original(base, docid), f"{base}/page/{docid}"
        return (
            f"{self.head}{tiles}</div></div>{_BUTTON if self.page['button'] else ''}"
            f'<div style="height:1200px"></div><script>{_SCRIPT % self.page}</script>'
            f"<script>(function(){{var m={json.dumps(records)}{self.script_end}"
        )


def _original(base, docid):
    return f"{base}/photo/{docid.replace('-', '/')}.jpg"


@contextlib.contextmanager
def google_standin(real_data, photos, **options):
    """Serve `GoogleSite` on loopback, and yield the environment that leads birds to it."""
    with serve(GoogleSite(real_data, photos, **options)) as server:
        yield server.environment
