import base64
import gzip
import json
import re
import shutil
import subprocess

import numpy as np
import pytest

import hetero_tsc
from helpers import cli, command, data
from hetero_tsc import tracer

STREET = "<img src=x onerror=alert(1)> & $\\frac$"


@pytest.fixture(scope="module")
def page(crossroads, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    escaped = STREET.replace("&", "&amp;").replace("<", "&lt;")
    net = crossroads.read_text().replace(
        '<edge id="left0A0"', f'<edge name="{escaped}" id="left0A0"'
    )
    (folder / "n.net.xml").write_text(net)
    options = "--agents", "own,pretrained", "--seeds", 2, "--duration", 300, "--report", "r.html"
    assert cli("compare", "n.net.xml", *options, cwd=folder).returncode == 0
    return folder / "r.html"


def payload(page):
    packed = re.search(r'type="text/plain">(.*?)<', page.read_text("utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def test_the_page_is_self_contained_and_keeps_names_as_text(page):
    text = page.read_text("utf-8")
    assert re.search(r"<h1>\d+% ± \d+% less delay under pretrained than under own", text)
    assert "<img src=x" not in text and "&lt;img src=x" in text
    assert not re.search(r'(src|href)="(?!data:)', text) and "yellow 3 s" in text
    assert payload(page)["junctions"][0]["streets"] == [STREET]


def test_the_scores_on_the_page_explain_each_choice(page):
    content = payload(page)
    (junction,), decisions = content["junctions"], content["runs"][1]["decisions"]
    scores, actions, masks = (
        np.frombuffer(base64.b64decode(decisions[key]), kind).reshape(150, -1)
        for key, kind in (("scores", "<i2"), ("actions", "<u2"), ("masks", "u1"))
    )
    columns = [[s == kind for s in m["service"]] for m in junction["movements"] for kind in "Gg"]
    sums = np.where(masks, scores @ np.array(columns, float), -np.inf)
    assert (sums.max(axis=1) - sums[range(150), actions[:, 0]] <= 12).all()  # rounded to 0.01 each


def test_a_long_replay_is_thinned_evenly(grid, tmp_path, monkeypatch):
    monkeypatch.setattr(tracer, "_MAX_POSES", 2000)
    records = hetero_tsc.Records(monitor=True, trace=tmp_path)
    hetero_tsc.run_reference("own", grid, hetero_tsc.EnvConfig(duration=300), 0, records)
    with np.load(tmp_path / tracer.REPLAY_FILE) as saved:
        (period,) = set(np.diff(saved["times"]))
        assert period >= 8 and saved["times"][-1] > 300 - period and len(saved["poses"]) < 2400


@pytest.fixture
def browse():
    """Opens a page in headless Chromium, and fails if it logs an error or asks for anything."""
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        tab, faults = browser.new_page(offline=True), []
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        for event in ("pageerror", "dialog", "requestfailed"):
            tab.on(event, lambda fault: faults.append(fault))

        def open_(path):
            tab.goto(path.as_uri())
            tab.wait_for_selector("body[data-ready]")
            return tab

        yield open_
        browser.close()
    assert faults == []


@pytest.mark.extras
def test_the_replay_plays_scrubs_zooms_pans_and_explains(page, browse):
    tab = browse(page)
    view = tab.locator("#views canvas").last
    pictures = {view.evaluate("c => c.toDataURL()")}

    def is_redrawn():
        tab.evaluate("new Promise(requestAnimationFrame)")
        before = len(pictures)
        pictures.add(view.evaluate("c => c.toDataURL()"))
        return len(pictures) > before

    tab.click("#play")
    tab.wait_for_function("document.getElementById('clock').value > '00:00:05'")
    tab.click("#play")
    assert is_redrawn()
    tab.locator("#scrub").fill("200")
    assert is_redrawn() and tab.inner_text("#clock") == "00:03:20"
    view.click()
    assert STREET in tab.inner_text("#scores h3") and is_redrawn()
    sums = tab.locator("#scores tr").last
    legal = [float(text) for text in sums.locator("th:not(.masked)").all_inner_texts()[1:]]
    assert float(sums.locator(".chosen").inner_text()) == pytest.approx(max(legal), abs=0.1)
    tab.mouse.wheel(0, -500)
    tab.wait_for_timeout(200)
    assert is_redrawn()
    tab.mouse.down()
    tab.mouse.move(800, 300)
    tab.mouse.up()
    assert is_redrawn() and tab.locator(".timeline").count() == 2


@pytest.mark.extras
def test_the_phases_page_draws_every_phase(tmp_path, browse):
    cli("phases", "grid:3x3", "--preset", "paper", "--report", tmp_path / "p.html")
    assert browse(tmp_path / "p.html").locator(".tiles canvas").count() == 17 + 4 * 5


@pytest.mark.extras
def test_an_hour_of_cologne8_fits_in_15_mb(tmp_path, browse):
    cli("compare", data("resco/cologne8/*.sumocfg"), "--seeds", 1, "--report", tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 15e6
    assert browse(tmp_path / "r.html").locator("details").count() == 8


@pytest.mark.extras
def test_sumo_gui_shows_the_same_runs(tmp_path):
    options = "compare", "grid:2x3", "--agents", "own,max-pressure", "--seeds", 1, "--duration", 60
    shown = subprocess.run(
        ["xvfb-run", "-a", *command(*options, "--gui")], capture_output=True, text=True
    )
    assert shown.returncode == 0 and cli(*options).stdout in shown.stdout
