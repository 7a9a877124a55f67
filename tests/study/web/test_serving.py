import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient
from PIL import Image
from playwright.sync_api import expect

from mmbench.cases.photos import Photo
from mmbench.consultation.rubric import built_in_rubric
from mmbench.errors import InputError
from mmbench.study.blinded_item import DIAGNOSIS, BlindedItem
from mmbench.study.design.create import DrawnResponse, create_study, raters_from
from mmbench.study.store import FILE_NAME, Design, Origin
from mmbench.study.web.app import MAX_SECONDS, rating_site
from mmbench.study.web.server import base_url, exposure_warning, serve

RUBRIC = built_in_rubric("consult-note")
KEYS = [criterion.id for criterion in RUBRIC.criteria]
MARKUP = "Rest.\n<script>document.title = 'ran'</script><img src=x onerror=alert(1)>"
SECRET = "unblinding"  # in every part of an origin, and in the photo's name
SERVE = """
import sys, pathlib
from mmbench.study.web.server import serve
from mmbench.study.store import Study
serve(Study(pathlib.Path(sys.argv[1])), port=int(sys.argv[2]))
"""


@pytest.fixture
def study(tmp_path):
    """Two scenarios of two responses, for two raters."""
    Image.new("RGB", (64, 48), "salmon").save(path := tmp_path / f"{SECRET}.png")
    blinded = BlindedItem(
        context=[("Complaint", "An itchy arm")],
        turns=[("Patient", "It itches."), ("Doctor", MARKUP)],
        criteria=RUBRIC.criteria,
        prompt="What is your diagnosis?",
        suggestions=["eczema", "psoriasis"],
    )
    parts = ["item", "system", "temperament", "run", "arm"]
    origins = [Origin(**dict.fromkeys(parts, f"{SECRET}-{n}")) for n in range(4)]
    responses = [DrawnResponse(origin, blinded, [Photo(path, SECRET)]) for origin in origins]
    design = Design(title="Advice", rubric=RUBRIC, seed=1, source={"run": SECRET})
    raters = raters_from(["rater-1", "rater-2"])
    return create_study(tmp_path / "study", design, [responses[:2], responses[2:]], raters)


class Server:
    def __init__(self, study):
        self.study, self.port, self.logged = study, 0, ""

    def start(self):
        command = [sys.executable, "-c", SERVE, self.study.folder, str(self.port)]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.links = dict(self.process.stdout.readline().split() for _ in self.study.raters)
        self.port = int(re.search(r"127\.0\.0\.1:(\d+)/r/", self.links["rater-1"])[1])

    def stop(self, how=signal.SIGKILL):
        if self.process.returncode is None:
            self.process.send_signal(how)
            self.logged += "".join(self.process.communicate(timeout=30))
        return self.process.returncode


@pytest.fixture
def server(study):
    (server := Server(study)).start()
    yield server
    server.stop()


@contextmanager
def rating(browser, link, **device):
    problems = []
    with browser.new_context(**device) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog))
        page.goto(link)
        yield page
    assert not problems


def at(page, place):
    scenario, response = divmod(place, 2)
    words = f"Scenario {scenario + 1} of 2, response {response + 1} of 2"
    expect(page.locator("#place")).to_have_text(words)
    expect(page.locator("#rating")).to_be_visible()


def by_keys(page, place, scores):
    at(page, place)
    page.keyboard.type(f"{scores}eczema\n\n")


def by_taps(page, place, scores):
    at(page, place)
    for question, score in enumerate(scores):
        page.get_by_role("group").nth(question).locator(f"[value='{score}']").tap()
    page.locator("input").fill("eczema")
    page.locator("#next").tap()


def whole(scores):
    return dict(zip(KEYS, map(int, scores), strict=True)) | {DIAGNOSIS: "eczema"}


def kept(study, rater):
    return [each.answers for each in study.work(rater)]


def first_of(study, rater, token_of=None):
    token = study.raters[rater if token_of is None else token_of].token
    return f"/r/{token}/work/{study.work(study.raters[rater].name)[0].code}"


@pytest.mark.slow
def test_two_raters_lose_nothing_when_the_server_is_killed_midway(study, server, browser):
    tablet = {"has_touch": True, "viewport": {"width": 820, "height": 1180}}
    with (
        rating(browser, server.links["rater-1"]) as one,
        rating(browser, server.links["rater-2"], **tablet) as two,
    ):
        expect(one.locator("#start")).to_be_focused()
        one.keyboard.press("Enter")
        two.locator("#start").tap()
        by_keys(one, 0, "1234")
        by_taps(two, 0, "5432")
        for page in (one, two):
            at(page, 1)
            expect(page.locator("#saving")).to_have_text("✓ All saved")

        assert server.stop() == -signal.SIGKILL
        assert kept(study, "rater-1") == [whole("1234"), {}, {}, {}]
        assert kept(study, "rater-2") == [whole("5432"), {}, {}, {}]
        one.keyboard.press("5")
        one.keyboard.press("ArrowUp")
        by_keys(one, 1, "2345")  # the 2 replaces a 5 that is still waiting
        two.get_by_role("group").first.locator("[value='3']").tap()
        expect(one.locator("#saving")).to_have_text("5 answers waiting")
        expect(two.locator(".state").first).to_have_text("Not saved yet")
        expect(two.get_by_role("alert")).to_contain_text("cannot be reached")
        assert study.raters[0].token not in one.evaluate("JSON.stringify(localStorage)")
        one.goto("about:blank")  # one rater leaves, and the other keeps the page open

        server.start()
        one.goto(server.links["rater-1"])
        expect(one.locator("#start")).to_have_text("Continue")
        one.keyboard.press("Enter")
        expect(two.locator(".state").first).to_have_text("✓ Saved")
        assert kept(study, "rater-2")[1] == {KEYS[0]: 3}
        by_keys(one, 2, "3451")
        by_taps(two, 1, "4321")
        by_keys(one, 3, "4512")
        by_taps(two, 2, "3215")
        by_taps(two, 3, "2154")
        for page in (one, two):
            expect(page.locator("#verdict")).to_have_text("Finished. Thank you!")
        assert two.goto(server.links["rater-2"][:-1]).status == 404
        expect(two.locator("h1")).to_have_text("This link does not work")

    assert server.stop(signal.SIGINT) == 0
    assert kept(study, "rater-1") == [whole(each) for each in ("1234", "2345", "3451", "4512")]
    assert kept(study, "rater-2") == [whole(each) for each in ("5432", "4321", "3215", "2154")]
    assert all(0 < each.seconds < 120 for r in study.raters for each in study.work(r.name))
    assert "Traceback" not in server.logged
    assert not any(rater.token[:-1] in server.logged for rater in study.raters)


@pytest.mark.slow
def test_a_rater_sees_text_as_text_goes_back_and_is_not_timed_while_away(study, server, browser):
    with rating(browser, server.links["rater-1"]) as page:
        page.clock.install()
        page.reload()
        page.locator("#start").click()
        at(page, 0)
        assert page.locator(".turn h2").all_inner_texts() == ["1. Patient", "2. Doctor"]
        assert page.locator(".turn p").last.inner_text() == MARKUP
        assert page.locator("option").count() == 2
        expect(page.locator(".photo img")).to_have_js_property("naturalWidth", 64)
        page.clock.fast_forward("30:00")
        by_keys(page, 0, "1234")
        at(page, 1)
        page.keyboard.press("b")
        at(page, 0)
        for key in ["ArrowLeft", "Enter", "Delete", "n"]:
            page.keyboard.press(key)
        at(page, 1)
        expect(page.locator("#saving")).to_have_text("✓ All saved")
        page.reload()
        at(page, 1)
        page.locator("#pause").click()
        page.locator("#start").click()
        at(page, 0)
        expect(page.get_by_role("group").nth(1)).to_be_focused()
    first = study.work("rater-1")[0]
    assert first.answers == {KEYS[0]: 5, KEYS[2]: 3, KEYS[3]: 4, DIAGNOSIS: "eczema"}
    assert 120 <= first.seconds < 200


def test_a_wrong_link_and_another_raters_item_are_refused_alike(study):
    client, change = TestClient(rating_site(study)), {"id": "a", "answers": {KEYS[0]: 1}}
    own = first_of(study, 0)
    refusals = [client.get(url) for url in ["/", "/r/é", "/r/x/work", "/docs", "/openapi.json"]]
    for url in [first_of(study, 0, token_of=1), own.replace("/r/", "/r/x"), f"{own}X"]:
        refusals += [client.get(url), client.get(f"{url}/photo"), client.post(url, json=change)]
    assert {(each.status_code, each.text) for each in refusals} == {(404, refusals[0].text)}
    assert not any(kept(study, "rater-1") + kept(study, "rater-2"))
    assert client.post(own, json=change).json() == {"saved": "a"}


def test_nothing_sent_tells_the_system_or_gives_a_link_away(study):
    client, link = TestClient(rating_site(study)), f"/r/{study.raters[0].token}"
    items = [f"{link}/work/{each.code}" for each in study.work("rater-1")]
    hidden = [SECRET, *(r.token for r in study.raters), *(a.code for a in study.work("rater-2"))]
    for url in [link, f"{link}/work", *items, *(f"{item}/photo" for item in items)]:
        reply = client.get(url)
        assert reply.status_code == 200
        sent = reply.content + str(reply.headers).encode()
        assert not [each for each in hidden if each.encode() in sent]
        assert reply.headers["cache-control"] == "no-store"
        assert reply.headers["referrer-policy"] == "no-referrer"
        assert "default-src 'none'" in reply.headers["content-security-policy"]
    assert len({client.get(item).text for item in items}) == 1  # they differ in origin alone


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"answers": {KEYS[0]: 1, KEYS[1]: 6}}, 422),
        ({"answers": {KEYS[0]: True}}, 422),
        ({"answers": {"other": 1}}, 422),
        ({"seconds": -1}, 422),
        ({"answers": {DIAGNOSIS: "x" * 9000}}, 413),
    ],
)
def test_a_bad_change_keeps_nothing(study, change, status):
    reply = TestClient(rating_site(study)).post(first_of(study, 0), json={"id": "a"} | change)
    assert reply.status_code == status
    assert not any(kept(study, "rater-1"))


def test_a_late_copy_changes_nothing_and_time_is_bounded(study):
    client, url = TestClient(rating_site(study)), first_of(study, 0)
    for score in (1, 2, 1):
        client.post(url, json={"id": str(score), "answers": {KEYS[0]: score}, "seconds": 3})
    first = study.work("rater-1")[0]
    assert (first.answers, first.seconds) == ({KEYS[0]: 2}, 6)
    client.post(url, json={"id": "long", "seconds": 1e9})
    assert study.work("rater-1")[0].seconds == MAX_SECONDS


def test_an_answer_that_missed_the_disk_can_be_sent_again(study, tmp_path):
    client, url = TestClient(rating_site(study)), first_of(study, 0)
    change = {"id": "a", "answers": {KEYS[0]: 1}}
    moved = (study.folder / FILE_NAME).rename(tmp_path / "moved")
    assert client.post(url, json=change).status_code == 503
    moved.rename(study.folder / FILE_NAME)
    assert client.post(url, json=change).status_code == 200
    assert kept(study, "rater-1")[0] == {KEYS[0]: 1}


def test_an_address_that_cannot_be_used_is_named(study):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="in use"):
        serve(study, port=taken.getsockname()[1])
    with pytest.raises(InputError, match="0 to 65535"):
        serve(study, port=70000)


def test_only_loopback_goes_without_a_warning():
    assert exposure_warning("127.0.0.1") is exposure_warning("::1") is None
    assert "unencrypted" in exposure_warning("0.0.0.0")
    assert base_url("::1", 80) == "http://[::1]:80"
    assert "0.0.0.0" not in base_url("0.0.0.0", 80)
