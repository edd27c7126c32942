"""The HTML view, in headless Chromium."""

import re
import shutil

import pytest

from pipeline_guardian import analyze
from pipeline_guardian.answers.diagnose import diagnose
from pipeline_guardian.render.html.page import render_html
from tests.support.builders import (
    BAD_NUMBER,
    HOUR,
    NO_QUOTA,
    ROOT,
    broken,
    bundle,
    load_case,
    query,
    run,
    runs,
    stream,
    task,
)
from tests.support.shapes import hostile, layers

playwright = pytest.importorskip("playwright.sync_api", reason="the browser test needs Chromium, and `make browser`")
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = [pytest.mark.slow, pytest.mark.skipif(CHROMIUM is None, reason="the browser test needs Chromium on PATH")]
DEMO = load_case(ROOT / "fixtures/failing-task.json")


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=quiet)


@pytest.fixture
def opened(browser, tmp_path):
    """Whatever a test does, the page must make no request and raise no error."""
    page, trouble = browser.new_page(permissions=["clipboard-read", "clipboard-write"]), []
    page.set_default_timeout(120_000)
    # Its clock stands still, so that a label that shows for a moment cannot be missed.
    page.clock.install(time="2026-03-10T00:00:00Z")
    page.clock.pause_at("2026-03-11T12:00:00Z")
    page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request.url))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))

    def open_page(evidence, **settings):
        (tmp_path / "report.html").write_text(render_html(diagnose(evidence, settings=settings)))
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_page
    page.close()
    assert trouble == []


def node(page, name):
    return page.get_by_role("button", name=f"{name},")


def test_it_opens_on_the_origin_and_flows_left_to_right(opened):
    page = opened(DEMO)
    assert "TASK_FAILED" in page.locator(".panel:visible").inner_text()
    assert "START HERE" in page.locator(".node.origin").text_content()
    lefts = [
        node(page, f"SHOP.{name}").bounding_box()["x"]
        for name in ("RAW.NEW_ORDERS", "CORE.MERGE_ORDERS", "MART.REVENUE")
    ]
    assert lefts == sorted(lefts)
    assert (page.locator(".run.failed").count(), page.locator(".onset").count()) == (3, 1)


def test_mouse_and_keyboard_show_an_objects_evidence(opened):
    page = opened(DEMO)
    node(page, "SHOP.RAW.NEW_ORDERS").click()
    assert "STREAM_STALE_SOON" in page.locator(".panel:visible").inner_text()
    node(page, "SHOP.MART.REVENUE").press("Enter")
    assert "LAG_INHERITED" in page.locator(".panel:visible").inner_text()


def test_a_query_is_copied_whole(opened):
    page = opened(DEMO)
    page.get_by_role("button", name="Copy").first.click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == analyze(DEMO)["ordered_recovery"][0]["sql"] + ";"
    page.clock.run_for(2000)
    assert page.get_by_role("button", name="Copied").count() == 0


def test_a_change_copies_its_own_statements_and_every_step_says_when_to_stop(opened):
    page = opened(DEMO, runbook=True)
    page.locator(".steps li", has_text="Resume SHOP.CORE.START").get_by_role("button").click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()").endswith('-- ALTER TASK "SHOP"."CORE"."START" RESUME;')
    assert all("Stop if" in text for text in page.locator(".steps li").all_inner_texts())


def test_ticks_survive_a_reload(opened):
    page = opened(DEMO)
    page.get_by_role("checkbox").nth(1).check()
    page.goto(page.url)
    assert [box.is_checked() for box in page.get_by_role("checkbox").all()[:3]] == [False, True, False]


def test_a_long_outage_keeps_its_last_success_first_failure_and_change(opened):
    failures = runs("T", *range(5, 3000, 60), error="Object 'SRC' does not exist or not authorized.")
    rows = task("T", "INSERT INTO out SELECT * FROM src"), run("T", 3005), failures, query("DROP TABLE src", 2990)
    page = opened(bundle(*rows))
    marks = {kind: page.locator(f".timeline .run.{kind}") for kind in ("succeeded", "change", "failed")}
    lefts = [mark.first.bounding_box()["x"] for mark in marks.values()]
    assert (lefts == sorted(lefts), marks["failed"].count()) == (True, 21)
    assert "31 earlier runs not drawn" in page.locator(".timeline").text_content()
    assert (page.locator(".tick").count(), page.locator(".panel:visible .runs li").count()) == (4, 20)


def test_boxes_show_whole_names_and_affected_tables_as_affected(opened):
    names = [f"{schema}.CUSTOMER_ORDERS_{middle}_BY_REGION" for schema in ("A", "B") for middle in ("NEW", "OLD")]
    page = opened(bundle(broken(BAD_NUMBER, "; ".join(f"INSERT INTO {name} SELECT 1" for name in names))))
    boxes = ["".join(box.locator(".name").all_text_contents()) for box in page.locator(".consequence").all()]
    assert sorted(boxes) == [f"D.{name}" for name in names]


def test_any_table_of_many_incidents_can_be_found_and_closed_rows_show_the_time_left(opened):
    rows = [
        [stream(f"ST{n}", left=HOUR), broken(BAD_NUMBER, f"INSERT INTO out{n} SELECT * FROM st{n}", f"T{n}")]
        for n in range(24)
    ]
    page = opened(bundle(rows))
    assert page.locator(".index li").count() == page.locator("summary .time-left").count() == 24
    page.get_by_role("searchbox").fill("out23")
    page.locator(".index li:visible a").click()
    assert "D.S.T23 is failing" in page.locator("details[open]:visible summary").inner_text()


def test_no_replay_is_listed_without_the_check_that_guards_it(opened):
    page = opened(bundle([broken(NO_QUOTA, f"INSERT INTO out{n} SELECT 1", f"T{n}") for n in range(30)]))
    text = page.locator(".steps").inner_text()
    replayed = re.findall(r"Retry the last run of (\S+)\.", text)
    assert 0 < len(replayed) < 30 and replayed == re.findall(r"make sure that reloading through (D\S+) adds", text)


def test_time_left_counts_from_the_readers_clock(opened):
    page = opened(DEMO)
    for now, words in (("2026-03-10T03:30:00Z", "18 h left"), ("2026-12-25T03:00:00Z", "passed 289 d ago")):
        page.clock.set_fixed_time(now)
        page.reload()
        assert words in page.locator(".deadline").inner_text()
    assert "290 d old" in page.locator("#age").inner_text()


def test_on_a_phone_the_timeline_can_be_read(opened):
    page = opened(DEMO)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.locator(".timeline .tick").first.bounding_box()["height"] >= 12
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_dark_and_print(opened):
    page, paper = opened(DEMO), "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(paper)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(paper) != light
    page.emulate_media(media="print")
    assert (page.evaluate(paper), page.locator(".panel:visible").count()) == (light, 5)
    assert (
        page.locator(".badge.critical").first.evaluate("badge => getComputedStyle(badge).color") == "rgb(179, 38, 30)"
    )


def test_hostile_names_and_messages_stay_text(opened):
    page = opened(hostile())
    assert (page.locator("img").count(), page.evaluate("window.owned")) == (0, None)
    assert "<img src=x" in page.locator(".panel:visible").inner_text()


def test_a_big_account_opens_on_its_first_incident(opened):
    page = opened(layers(100, 3, BAD_NUMBER))
    assert 0 < page.locator(".node:visible").count() <= 40
    assert page.locator("details[open]").count() == 1
