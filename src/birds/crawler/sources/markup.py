"""The little that the sources need from HTML, without a browser."""

from html.parser import HTMLParser


class Markup(HTMLParser):
    """A page's start tags, each with its attributes, and its text."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.tags: list[tuple[str, dict[str, str]]] = []
        self._text: list[str] = []
        self._hidden_in = ""
        self.feed(html)
        self.close()

    @property
    def text(self) -> str:
        return " ".join("".join(self._text).split())

    def with_class(self, name: str) -> list[dict[str, str]]:
        return [found for _, found in self.tags if name in found.get("class", "").split()]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        self.tags.append((tag, attributes))
        unseen = "display:none" in attributes.get("style", "").replace(" ", "")
        if tag in ("script", "style") or (unseen and tag in ("span", "div")):
            self._hidden_in = self._hidden_in or tag
        if tag in ("br", "p", "li", "div", "td"):
            self._text.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._hidden_in:
            self._hidden_in = ""

    def handle_data(self, data: str) -> None:
        if not self._hidden_in:
            self._text.append(data)
