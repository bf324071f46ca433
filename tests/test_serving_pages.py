"""The page at / and /docs, in a browser."""

import json
import re
import shlex

import pytest
import requests
from servers import STORED, Held, serving
from support import read_lines_of_json

import relook


@pytest.fixture
def model(folders):
    return Held(relook.load(folders / "marginal"))


def test_the_api_page_describes_each_route_and_needs_no_other_host(model):
    with serving(model) as url:
        page = requests.get(f"{url}/docs")
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert "//" not in page.text.replace(f"curl {url}/extract", "")
    assert re.findall("<h2><code>(.*?)<", page.text) == [
        "POST /extract",
        "GET /health",
        "GET /metrics",
    ]
    assert '<code>texts</code><td class="words">list of string' in page.text
    linked = set(re.findall('href="#(.*?)"', page.text))
    assert {"Document", "Entity"} < linked == set(re.findall('id="(.*?)"', page.text))


def test_the_api_page_has_an_example_that_works_and_a_line_for_each_field(model, page):
    with serving(model) as url:
        page.goto(f"{url}/docs")
        command, shown = page.locator("pre").all_text_contents()
        _, address, _, body = shlex.split(command)
        (answered,) = requests.post(address, body).json()["documents"]
    (example,) = json.loads(shown)["documents"]
    assert (example.keys(), example["text"]) == (answered.keys(), answered["text"])
    rows = [row.split("\t") for row in page.locator("tr:has(code)").all_inner_texts()]
    assert {"explain", "fallback", "id", "head", "query", "status"} < {row[0] for row in rows}
    assert [name for name, _, meaning in rows if not meaning] == []


def test_the_page_shows_entities_and_evidence_and_markup_stays_text(model, page):
    text = '<img src=x onerror="broken()"> 青岚市'
    with serving(model, token="s3cret") as url:
        page.goto(url)
        page.fill("#text", text)
        page.fill("#token", "wrong")
        page.click("button")
        page.get_by_text("No result: the token is missing or wrong").wait_for()
        page.fill("#token", "s3cret")
        page.click("button")
        page.get_by_text("type place").first.wait_for()
    assert page.locator("img").count() == 0
    assert re.fullmatch(r"(LOC|PER) \d\.\d\d", page.locator(".relook-label").first.text_content())
    page.locator(".relook-label").evaluate_all("labels => labels.forEach(one => one.remove())")
    assert page.text_content(".relook-text") == text


def test_the_page_offers_samples_and_is_busy_in_place_of_the_old_result(model, page):
    model.card = {"samples": ["<b>Ashvale</b> " * 5]}
    with serving(model, token="s3cret") as url:
        page.goto(url)
        page.fill("#token", "s3cret")
        page.press("#token", "Tab")
        page.get_by_role("button", name="about <b>Ashvale</b>").click()
        page.locator("main mark").first.wait_for()
        assert page.locator(".labels .relook-entity").all_text_contents() == ["LOC", "PER"]
        model.go.clear()
        page.fill("#text", " ")
        page.click("button")
        assert page.inner_text("main") == "Reading…"
        model.go.set()
        page.get_by_text("No entities found.").wait_for()


def test_the_page_says_what_went_wrong_in_a_persons_words(model, page):
    faults = {
        "could not get an answer (status 502)": lambda r: r.fulfill(status=502, body="<html>"),
        "cannot be reached": lambda route: route.abort(),
        "is busy": lambda route: route.fulfill(status=429, json={"detail": "64 requests"}),
        "wrong password": lambda r: r.fulfill(status=502, json={"detail": "wrong password"}),
    }
    with serving(model, token="s3cret") as url:
        page.goto(url)
        page.fill("#text", "a")
        page.fill("#token", "密码")
        page.click("button")
        page.get_by_role("alert").get_by_text("token is missing or wrong").wait_for()
        page.fill("#token", "s3cret")
        for words, fault in faults.items():
            page.route("**/view", fault)
            page.click("button")
            page.get_by_role("alert").get_by_text(words).wait_for()


def test_evidence_opens_from_its_entity_and_fits_a_phone(page):
    model = Held(relook.load(STORED / "model-5-reranker"))
    records = read_lines_of_json(STORED / "model-5-reranker.predicted.jsonl")
    (document,) = model.model.predict(" ".join(r["text"] for r in records)[:600], explain=True)
    why = next(one for one in document.explanations if one.facts and len(one.final) == 1)
    page.set_viewport_size({"width": 390, "height": 700})
    with serving(model) as url:
        page.goto(url)
        page.fill("#text", document.text)
        page.click("button")
        page.locator(f'mark[data-start="{why.final[0].start}"]').press("Enter")
    assert page.locator("main tbody tr").count() > 1 == page.locator("aside tbody tr").count()
    assert why.facts[0].text[:80] in page.inner_text("aside")
    overflowing = "all => all.filter(one => one.scrollWidth > one.clientWidth).length"
    assert page.locator("html, .relook-evidence").evaluate_all(overflowing) == 0
    heights = "all => all.map(one => one.offsetHeight / parseFloat(getComputedStyle(one).fontSize))"
    assert max(page.locator(".relook-label").evaluate_all(heights)) < 2, "a label was broken"
    page.keyboard.press("Escape")
    assert page.locator("aside").is_hidden()


@pytest.mark.parametrize("name", ["model-5-bytes", "model-5-span-int8"])
def test_a_model_with_no_listed_names_has_samples_in_which_it_finds_something(page, name):
    model = relook.load(STORED / name)
    with serving(Held(model)) as url:
        page.goto(url)
        page.locator(".samples button").first.click()
        page.locator("main mark").first.wait_for()
    samples = page.locator(".samples button").all_text_contents()
    assert all(document.entities for document in model.predict(samples))
