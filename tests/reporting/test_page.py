"""What the page says, in a real browser at 1280 by 800."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from pytest_quota.commands.main import main

from .conftest import HERE, MARKUP, VANISHED, summary_in

TITLE = "Quota: 2 tests failed"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def file(mixed, tmp_path_factory):
    if not (shutil.which("npx") or shutil.which("allure")):
        pytest.skip("needs Node.js or Allure")
    reports = shutil.copytree(mixed.reports, tmp_path_factory.mktemp("page") / "reports")
    assert main(["report", "--quota-reports", str(reports)]) == 0
    return reports / "index.html"


@pytest.fixture(scope="module")
def tab(file):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        tab = browser.new_page(viewport={"width": 1280, "height": 800})
        requests = []
        tab.on("request", lambda request: requests.append(request.url))
        yield tab
        browser.close()
    assert [url for url in requests if not url.startswith(("file:", "data:", "blob:"))] == []


@pytest.fixture
def page(tab, file):
    tab.goto(f"{file.as_uri()}#")
    expect(tab.locator("#quota")).to_be_visible()
    return tab


def open_test(page, title):
    page.locator("#quota").get_by_role("link", name=title).click()
    expect(page.locator(".test-result__name")).to_contain_text(title)


def test_the_headline_is_the_verdict_of_the_terminal_and_the_summary(page, mixed):
    verdict = summary_in(mixed.reports)["verdict"]
    assert f"verdict: failed ({verdict['reason']})" in mixed.output
    headline = summary_in(mixed.reports)["headline"]
    assert headline in mixed.output
    expect(page).to_have_title(TITLE)
    expect(page.locator("#quota h1")).to_have_text(headline)
    expect(page.locator("#quota .verdict")).to_contain_text(verdict["reason"])


def test_the_first_screen_has_each_bug_with_its_state_and_link(page):
    row = page.locator("#bugs tr", has_text="duplicate-forbidden")
    expect(row).to_be_in_viewport()
    expect(row.locator(".state")).to_have_text("present")
    expect(row.get_by_role("link").first).to_have_attribute("href", re.compile("issues/106842$"))
    expect(page.locator('#bugs a[href^="javascript"]')).to_have_count(0)


def test_a_bug_that_is_present_does_not_look_like_a_skip(page):
    expect(page.locator('[data-id="summary"] .chart__caption')).to_be_hidden()
    page.locator("#bugs tr", has_text="duplicate-forbidden").get_by_text("open the test").click()
    expect(page.locator(".test-result__status .label_status_broken")).to_have_text("Bug present")
    expect(page.locator(".description__text")).to_contain_text("A known defect is a fault that")


def test_a_long_refusal_is_whole(page):
    page.get_by_role("link", name="Suites").first.click()
    page.locator(".search__input").fill("")
    page.locator(".search__input").press_sequentially("duplicate-forbidden")
    page.locator(".node__leaf", has_text="Duplicate").click()
    page.locator(".step__title", has_text="create Pod/twin").last.click()
    for place in (".description__text p", ".parameters-table__cell_value"):
        refusal = page.locator(place, has_text="limited: pods=1")
        assert refusal.evaluate("box => 0 < box.scrollWidth && box.scrollWidth <= box.clientWidth")


def test_a_bugs_test_tells_the_bug_and_gives_its_script_a_name(page):
    expect(page.locator("#quota li", has_text="Miscounted")).to_contain_text("400m, and is 700m")
    open_test(page, "Miscounted")
    expect(page.locator(".description__text")).to_contain_text(
        "charged only for the app containers"
    )
    with page.expect_download() as download:
        page.locator(".attachment-row", has_text="kubectl").locator("[data-download]").click()
    assert download.value.suggested_filename == "reproduce.sh"
    assert download.value.path().read_text().startswith("#!/bin/sh")


def test_the_panel_is_not_repeated_under_graphs(page):
    page.get_by_role("link", name="Graphs").click()
    expect(page.locator('[data-id="status-chart"]')).to_be_visible()
    expect(page.locator("#quota")).to_have_count(0)


def test_all_text_has_enough_contrast_in_both_themes(page):
    for other in ("Dark theme", "Light theme"):
        page.wait_for_function("!document.getAnimations().length")
        assert page.evaluate((HERE / "faint_text.js").read_text()) == []
        page.get_by_text(other).click()


def test_regressions_come_first_and_whole_and_the_baseline_is_named(page, mixed):
    regressions = [c for c in summary_in(mixed.reports)["changes"] if c["regression"]]
    assert len(regressions) > VANISHED > 15
    expect(page.locator("#quota h2").first).to_have_text(f"Regressions ({len(regressions)})")
    expect(page.locator("#quota ul").first.locator("li")).to_have_count(len(regressions))
    expect(page.locator("#quota")).to_contain_text("against before.json (Kubernetes 1.32.3 on")
    expect(page.locator("#quota .warning")).to_contain_text("the baseline is partial")


def test_a_regressed_test_does_not_look_like_any_skipped_one(page):
    open_test(page, "Lacking")
    expect(page.locator(".test-result__name")).to_contain_text("Regression: Lacking")
    expect(page.locator(".status-details__message")).to_contain_text("Regression: newly skipped")


def test_the_table_of_a_failure_is_not_wrapped(page):
    open_test(page, "Miscounted")
    table = page.locator("pre", has_text=re.compile(r"requests.cpu +400m +700m +\+300m"))
    expect(table).to_be_in_viewport()
    expect(table).to_have_css("white-space", "pre")
    expect(table).to_have_css("font-family", "monospace")


def test_a_test_has_its_history_and_the_run_its_trend(page):
    expect(page.locator('[data-id="history-trend"] svg').first).to_be_visible()
    expect(page.locator('[data-id="history-trend"]')).to_contain_text("#2")
    open_test(page, "Miscounted")
    page.get_by_role("link", name="History").click()
    expect(page.locator("#content")).to_contain_text("1 of 2")


def test_a_rerun_is_listed_and_its_first_attempt_kept(page):
    expect(page.locator("#quota li", has_text="Second attempt")).to_contain_text("after 1 rerun")
    open_test(page, "Second attempt")
    expect(page.locator(".test-result__status")).to_have_text("Passed", use_inner_text=True)
    page.get_by_role("link", name="Retries").click()
    expect(page.locator("#content")).to_contain_text("the first attempt")


def test_a_tolerance_is_shown_for_the_run_and_for_its_test(page):
    expect(page.locator("#quota li", has_text="Tolerated")).to_contain_text("lost-charge (1)")
    open_test(page, "Tolerated")
    expect(page.locator("#content")).to_contain_text(re.compile(r"tolerances: *lost-charge \(1\)"))


def test_allures_own_widgets_can_be_scrolled_to(page):
    page.mouse.move(700, 700)
    page.mouse.wheel(0, 1400)
    expect(page.locator('[data-id="summary"]')).to_be_in_viewport()


def test_a_search_finds_a_bug_by_its_number(page):
    page.get_by_role("link", name="Suites").first.click()
    page.locator(".search__input").fill("")
    page.locator(".search__input").press_sequentially("1359699")
    expect(page.locator(".node__leaf")).to_have_count(1)
    expect(page.locator(".node__leaf")).to_contain_text("Miscounted")


def test_categories_tell_the_kinds_of_trouble_apart(page):
    for name in ("Regressions", "Known defects"):
        expect(page.locator('[data-id="categories"]')).to_contain_text(name)


def test_hostile_names_stay_text(page):
    expect(page.locator("#quota")).to_contain_text(MARKUP)
    open_test(page, "Hostile [<i>case</i>]")
    expect(page.locator("#content")).to_contain_text(f"Could not find out: {MARKUP}")
    expect(page).to_have_title(TITLE)


def test_the_page_stands_alone(file):
    html = file.read_text()
    assert "Content-Security-Policy" in html
    assert "googletagmanager" not in html
    assert not re.search(r"""(src|(?<!<a )href)=["'](?!data:|#)""", html)


def test_a_damaged_summary_is_left_out_of_the_history(file, tmp_path, capsys):
    reports = shutil.copytree(file.parent, tmp_path / "reports")
    min((reports / "history").iterdir()).write_text("{")
    assert main(["report", "--quota-reports", str(reports)]) == 0
    assert re.search("left out of the history: .* is not valid JSON", capsys.readouterr().err)


def test_no_page_replaces_a_strangers_or_hides_lost_results(file, tmp_path, capsys):
    reports = shutil.copytree(file.parent, tmp_path / "reports")
    results = (reports / "allure-results").glob("*-result.json")
    next(each for each in results if b"::test_crash" in each.read_bytes()).unlink()
    assert main(["report", "--quota-reports", str(reports)]) == 2
    assert "lacks the results of 1 test" in capsys.readouterr().err

    (reports / "index.html").write_text("mine")
    assert main(["report", "--quota-reports", str(reports)]) == 2
    assert "was not written by pytest-quota" in capsys.readouterr().err
    assert (reports / "index.html").read_text() == "mine"
