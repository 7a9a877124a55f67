import json
import socket
import threading
import time
from contextlib import ExitStack

import pytest
import uvicorn
from fastapi.testclient import TestClient
from PIL import Image
from playwright.sync_api import expect

from mmbench.cases.photos import Photo
from mmbench.consultation.rubric import built_in_rubric
from mmbench.study.blinded_item import DIAGNOSIS, BlindedItem
from mmbench.study.design.create import DrawnResponse, create_study, raters_from
from mmbench.study.store import Design, Origin
from mmbench.study.web.app import rating_site

RUBRIC = built_in_rubric("consult-note")
FIRST, SECOND = (criterion.id for criterion in RUBRIC.criteria[:2])
ADVICE = "## Plan\n**Rest** and:\n- soap\n- cream\n\n| Drug | Dose |\n|-|-|\n| Zinc | 1 |\n\n"
SCORED = BlindedItem(
    context=[("Scenario", "A long history.\n\n" * 40)],
    turns=[("Patient", "It itches."), ("Doctor", ADVICE + "More advice.\n\n" * 40)],
    criteria=RUBRIC.criteria,
)
FREE = BlindedItem(turns=[("Patient", "It itches.")], prompt="Your diagnosis?")
LISTED = FREE.model_copy(update={"suggestions": ("acne", "nail dystrophy", "nail fungus", "nevus")})
PHONE = {"has_touch": True, "is_mobile": True, "viewport": {"width": 390, "height": 844}}


class Site:
    """A study of four alike responses for one rater, and the devices that have it open."""

    def __init__(self, folder, item, photos=()):
        responses = [
            [DrawnResponse(Origin(item=str(n), system="a"), item, photos)] for n in range(4)
        ]
        design = Design(title="Advice", rubric=RUBRIC, seed=1)
        self.study = create_study(folder, design, responses, raters_from(["rater-1"]))
        self.path = f"/r/{self.study.raters[0].token}"
        self.first = f"{self.path}/work/{self.study.work('rater-1')[0].code}"

    def kept(self):
        return self.study.work("rater-1")[0].answers


@pytest.fixture
def served(tmp_path, browser):
    problems = []

    def serve(item, photos=()):
        site = Site(tmp_path / "study", item, photos)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        server = uvicorn.Server(uvicorn.Config(rating_site(site.study), ws="none", log_config=None))
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)

        def device(hours_off=0, **options):
            page = stack.enter_context(browser.new_context(**options)).new_page()
            page.on("pageerror", lambda error: problems.append(error))
            if hours_off:
                page.clock.set_system_time(time.time() + 3600 * hours_off)
            page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}{site.path}")
            expect(page.locator("#start")).to_be_visible()  # press() would not wait for that
            page.locator("#start").press("Enter")
            at(page, 1)
            return page

        site.device = device
        return site

    with ExitStack() as stack:
        yield serve
    assert not problems


def at(page, scenario):
    expect(page.locator("#place")).to_have_text(f"Scenario {scenario} of 4")
    expect(page.locator("#rating")).to_be_visible()


def score(page, question, value):
    return page.get_by_role("group").nth(question).locator(f"[value='{value}']")


def saved(page):
    expect(page.locator("#saving")).to_have_text("✓ All saved")


@pytest.mark.slow
@pytest.mark.parametrize("hours_off", [5, -5])
def test_the_later_answer_wins_and_both_devices_show_it(served, hours_off):
    site = served(SCORED)
    tablet, laptop = site.device(hours_off), site.device(-hours_off)
    tablet.context.set_offline(True)
    score(tablet, 0, 1).click()
    score(laptop, 1, 2).click()
    saved(laptop)
    score(laptop, 0, 5).click()
    saved(laptop)
    score(tablet, 1, 4).click()
    expect(tablet.locator("#saving")).to_have_text("2 answers waiting")
    tablet.context.set_offline(False)
    saved(tablet)
    assert site.kept() == {FIRST: 5, SECOND: 4}
    expect(tablet.get_by_role("alert")).to_contain_text("a later answer from another device")
    laptop.evaluate("dispatchEvent(new Event('focus'))")
    for page in (tablet, laptop):
        for question, value in enumerate([5, 4]):
            expect(score(page, question, value)).to_have_attribute("aria-pressed", "true")


@pytest.mark.slow
def test_answers_that_the_released_page_left_waiting_are_sent(served):
    site = served(SCORED)
    page = site.device()
    score(page, 0, 5).click()
    saved(page)
    work = page.request.get(f"{page.url}/work").json()
    for order, key in enumerate([FIRST, SECOND]):
        code = work["responses"][0]["code"]
        change = {"id": key, "order": order, "code": code, "answers": {key: 2}, "seconds": 1}
        entry = [f"mmbench:{work['outbox']}:{key}", json.dumps(change)]
        page.evaluate("entry => localStorage.setItem(...entry)", entry)
    page.reload()
    saved(page)
    assert site.kept() == {FIRST: 5, SECOND: 2}
    assert FIRST not in page.evaluate("JSON.stringify(localStorage)")


def test_an_earlier_answer_never_replaces_a_later_one_even_after_a_restart(tmp_path):
    site = Site(tmp_path / "study", SCORED)

    def post(value, **when):
        change = {"id": "a", "answers": {FIRST: value}, **when}
        return TestClient(rating_site(site.study)).post(site.first, json=change)

    assert [post(value).json() for value in (1, 2)] == [{"saved": "a"}] * 2  # the released form
    assert site.kept() == {FIRST: 2}
    post(None, given=200)
    assert post(3, given=100).json()["outdated"] == [FIRST]
    assert "another device" in post(3).json()["fault"]
    assert site.kept() == {}
    post(4, given=1e12)  # a time to come must not lock the question
    post(5, given=site.study.now())
    assert site.kept() == {FIRST: 5}


def test_the_server_takes_only_a_listed_diagnosis(tmp_path):
    site = Site(tmp_path / "study", LISTED)
    client = TestClient(rating_site(site.study))
    for text, status in [("Acne", 200), ("nail dys", 422), ("acnen", 422)]:
        reply = client.post(site.first, json={"id": text, "answers": {DIAGNOSIS: text}})
        assert reply.status_code == status
    assert site.kept() == {DIAGNOSIS: "Acne"}


@pytest.mark.slow
def test_a_baseline_takes_a_listed_name_and_no_key_meant_for_moving(served):
    site = served(LISTED)
    page = site.device()
    page.keyboard.type("acnen")
    at(page, 2)
    saved(page)
    assert site.kept() == {DIAGNOSIS: "acne"}
    page.keyboard.type("nevusb")
    at(page, 1)
    page.keyboard.type("\nnail\n")  # two names fit
    expect(page.locator(".state")).to_have_text("Not on the list")
    expect(page.locator("#saving")).to_have_text("Check diagnosis")
    assert site.kept() == {}
    page.keyboard.type(" dys\n")
    expect(page.locator("input")).to_have_value("nail dystrophy")
    saved(page)
    assert site.kept() == {DIAGNOSIS: "nail dystrophy"}


@pytest.mark.slow
def test_the_advertised_keys_are_never_typed_into_a_free_diagnosis(served):
    site = served(FREE)
    page = site.device()
    page.keyboard.type("bunion")
    page.keyboard.press("Control+Enter")
    at(page, 2)
    page.keyboard.type("n")
    expect(page.locator(".state")).to_have_text("Not a diagnosis")
    page.keyboard.press("Shift+Enter")
    at(page, 1)
    page.keyboard.press("b")  # a finished diagnosis does not take the focus
    expect(page.locator("#enter-keys")).to_be_visible()
    expect(page.locator("#letter-keys")).to_be_hidden()
    saved(page)
    assert [w.answers for w in site.study.work("rater-1")] == [{DIAGNOSIS: "bunion"}, {}, {}, {}]


@pytest.mark.slow
def test_markdown_is_rendered_and_page_down_reaches_the_end_of_both_columns(served):
    page = served(SCORED).device()
    assert page.locator(".turn strong, .turn li, .turn td").all_inner_texts() == [
        *["Rest", "soap", "cream", "Zinc", "1"]
    ]
    for key, end in [("PageDown", "last"), ("PageUp", "first")]:
        for _ in range(10):
            page.keyboard.press(key)
        for column in (".fact p", ".turn p"):
            expect(getattr(page.locator(column), end)).to_be_in_viewport()


@pytest.mark.slow
def test_a_touch_rater_clears_a_score_taps_twice_goes_back_and_jumps(served):
    site = served(SCORED)
    page = site.device(**PHONE)
    for question in (0, 1):
        score(page, question, 3).tap()
    page.get_by_role("button", name="Clear").first.tap()
    saved(page)
    assert site.kept() == {SECOND: 3}

    box, start = page.locator("#next").bounding_box(), time.time()
    touch = page.context.new_cdp_session(page)
    for delay in (0, 0.2):  # the taps carry their times, so a busy machine changes nothing
        for kind in ("mousePressed", "mouseReleased"):
            point = {"x": box["x"] + 20, "y": box["y"] + 20, "button": "left", "clickCount": 1}
            touch.send(
                "Input.dispatchMouseEvent", {"type": kind, "timestamp": start + delay} | point
            )
        at(page, 2)
    page.go_back()
    at(page, 1)
    page.locator("#review").tap()
    expect(page.locator("#list button").first).to_contain_text("3 questions left")
    page.locator("#list button").nth(3).tap()
    at(page, 4)
    page.go_back()
    expect(page.locator("#list")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_each_of_several_photos_is_shown_and_can_be_enlarged(served, tmp_path):
    widths = [400, 500, 600]
    photos = [Photo(tmp_path / f"{width}.png", "") for width in widths]
    for photo, width in zip(photos, widths, strict=True):
        Image.new("RGB", (width, 300), "salmon").save(photo.path)
    page = served(SCORED, photos).device()
    for number, width in enumerate(widths, 1):
        page.get_by_role("button", name=f"Enlarge {number} of 3").click()
        expect(page.locator("#enlarged img")).to_have_js_property("naturalWidth", width)
        page.keyboard.press("Escape")
