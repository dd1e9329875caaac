"""Replies that are rare, or that no capture shows: refusals, challenges and dead ends."""

import pytest

from birds.core.errors import UnfinishedError
from birds.crawler.collector import MAX_BARREN_PAGES
from tests.crawler.helpers import collect
from tests.standins.server import Reply
from tests.standins.services import Services, Sighting, photo

pytestmark = pytest.mark.usefixtures("hurried")

SCRIPTS_ALONE = '<div id="app"></div><script src="/app.js"></script>'


@pytest.fixture
def commons(site):
    """Starts a Commons whose `answer(query)` gives files, as title and day, and the rest."""

    def start(answer):
        def page(title, day):
            number = sum(title.encode())
            about = {"DateTimeOriginal": {"value": day}}
            info = {"url": f"{server.url}/photos/{number}", "extmetadata": about}
            hidden = {"filehidden": ""} if title == "Hidden" else None
            return {"pageid": number, "title": f"File:{title}.jpg", "imageinfo": [hidden or info]}

        def reply(request):
            if request.path.startswith("/photos/"):
                return photo(int(request.path.rpartition("/")[2]))
            if request.path != "/w/api.php":
                return None
            files, rest = answer(request.query)
            return {"query": {"pages": [page(*file) for file in files.items()]}} | rest

        server = site(reply)
        return server

    return start


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ("<h1>One last step</h1>Please solve the challenge below to continue", "CAPTCHA"),
        ("<p>Verify that you are not a robot</p>", "CAPTCHA"),
        ('<div class="captcha"><div id="widget"></div></div>', "CAPTCHA"),
        (SCRIPTS_ALONE, "layout"),
        (Reply(status=403), "limiting requests.*again later"),
        (Reply(status=404), "/images/async.*Check BIRDS_BING_URL"),
    ],
)
def test_bing_names_what_stopped_it(site, project, page, message):
    server = site(lambda request: page)
    with pytest.raises(UnfinishedError, match=f"{message}.*--source inaturalist"):
        collect(project, species=1, sources="bing")
    assert len(server.log) == 1


@pytest.mark.parametrize(
    "page", ["", '<ul class="dgControl_list"></ul>', "<img>There are no results for captcha"]
)
def test_bing_without_results(site, project, page):
    site(lambda request: page)
    assert collect(project, species="captcha", sources="bing").classes == {"captcha": 0}


@pytest.mark.parametrize("page", [SCRIPTS_ALONE, '<div class="captcha"></div>'])
def test_bing_keeps_its_first_page_whatever_follows(site, real_data, project, page):
    answer = Services(real_data, [Sighting(1)])
    server = site(lambda request: page if request.query.get("first") == "36" else answer(request))
    if page != SCRIPTS_ALONE:
        with pytest.raises(UnfinishedError, match="CAPTCHA"):
            collect(project, species=1, sources="bing")
        server.answer = answer
    assert collect(project, species=1, sources="bing").classes == {"amsel": 1}
    assert len(server.requests("/photos/")) == 1


@pytest.mark.parametrize(("subject", "photos"), [("Sitta europaea", 1), ("stamps", 2)])
def test_commons_screens_a_name_that_nothing_checked(commons, project, subject, photos):
    commons(lambda query: ({"On a trunk": "", "Stamp of 1980": "", "Hidden": ""}, {}))
    assert collect(project, species=subject, sources="commons").downloaded == photos


def test_since_understands_a_date_that_is_only_a_year_or_month(commons, project):
    commons(lambda query: ({"A": "2024", "B": "2024-01", "C": "2023", "D": ""}, {}))
    result = collect(project, species=1, sources="commons", since="2024")
    assert result.downloaded == 2
    assert result.passed_over == {"date unknown": 1, "older than --since": 1}


@pytest.mark.parametrize(("rest", "photos"), [({}, 1), ({"warnings": {"search": {"*": "..."}}}, 2)])
def test_commons_searches_the_text_if_the_category_tree_fails(commons, project, rest, photos):
    def answer(query):
        if "deepcategory" in query.get("gsrsearch", ""):
            return {}, rest
        return {query["generator"]: ""}, {}

    commons(answer)
    assert collect(project, species=1, sources="commons").downloaded == photos


def test_commons_asks_for_nothing_past_its_last_search_result(commons, project):
    further = {"continue": {"gsroffset": 10_000, "continue": "gsroffset||"}}
    server = commons(lambda query: ({"A": ""}, further if "gsrsearch" in query else {}))
    collect(project, species=1, sources="commons")
    assert [request.query.get("gsroffset") for request in server.requests("/w/")] == [None, None]


def test_a_search_in_which_nothing_is_usable_pauses_and_can_go_on(commons, project, caplog):
    def answer(query):
        number = int(query.get("gcmcontinue", 0))
        day = "2025" if number > MAX_BARREN_PAGES else "1999"
        return {"a" * (number + 1): day}, {"continue": {"gcmcontinue": number + 1}}

    server = commons(answer)
    assert collect(project, species=1, sources="commons", since="2020", per_class=1).downloaded == 0
    assert len(server.log) == MAX_BARREN_PAGES
    assert "nothing usable for 'amsel'" in caplog.text
    assert collect(project).downloaded == 1
