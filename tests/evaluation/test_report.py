from pathlib import Path

import pytest
import toy
from playwright.sync_api import expect
from synthetic_predictions import DEFAULT_RULES, GOLD

from ske import Sentence, Triple, Vote, load_rules
from ske.evaluation.report import render_report

# (text, labels, predictions): 作者 has one boundary error and one missed label; 主演 has 10 missed.
CASES = [
    ("山海由林舟明写", [("山海", "作者", "林舟明")], [("山海", "作者", "林舟")]),
    ("星河由周远写", [("星河", "作者", "周远")], []),
    ("风月由赵宁导演", [("风月", "导演", "赵宁")], [("风月", "导演", "赵宁")]),
    *((f"第{number}部由陈芳主演", [(f"第{number}部", "主演", "陈芳")], []) for number in range(10)),
]
CASE_LABELS = [toy.sentence(text, *labels) for text, labels, _ in CASES]
CASE_PREDICTIONS = [toy.sentence(text, *predictions) for text, _, predictions in CASES]


def open_report(page, gold=CASE_LABELS, member=CASE_PREDICTIONS, **overrides):
    defaults = {"title": "run", "rules": DEFAULT_RULES, "losses": {"member 1": [2, 1]}}
    arguments = defaults | {"members": [member] * 10, "vote": Vote(7, 10)} | overrides
    html = render_report(gold=gold, **arguments)
    Path("report.html").write_text(html, encoding="utf-8")
    page.goto(Path("report.html").resolve().as_uri())


def list_options(page, menu):
    return page.locator(f"{menu} option").all_text_contents()


def test_report_renders_run(ske, project, page):
    page.goto(Path(ske("report").stdout.strip()).resolve().as_uri())
    assert page.locator("#losses polyline").count() == 4
    assert page.locator("#probability polyline").count() == 3
    assert "作者" in page.inner_text("#predicates")
    assert "Expected calibration error: 0.0" in page.inner_text("#calibration")


def test_error_table_filters_rows_and_escapes_markup(page):
    markup = "</script><img src=x>"
    gold = [toy.sentence(f"😀{markup}山海由林舟写", ("山海", markup, "林舟")), *GOLD[:50]]
    member = [
        toy.sentence(gold[0].text, ("山", markup, "林舟")),
        *(Sentence(s.text) for s in gold[1:]),
    ]
    open_report(page, gold, member, title=markup, losses={markup: [2, 1]})
    rows = page.locator("#error-rows tr")
    assert rows.count() == 20
    page.click("#more")
    assert rows.count() == sum(len(item.triples) for item in gold)
    page.select_option("#predicate", "作者")
    assert rows.count() == sum(t.predicate == "作者" for s in gold for t in s.triples)
    page.select_option("#predicate", "")
    page.select_option("#kind", "boundary")
    assert rows.locator(".text").all_inner_texts() == [gold[0].text] * 2
    assert rows.locator("mark").all_inner_texts() == ["山", "林舟", "山海", "林舟"]
    assert "10 votes" in rows.inner_text()
    assert page.locator("img").count() == 0


def test_predicate_table_sorts_numerically_in_both_directions(page):
    open_report(page)
    for heading, expected in [
        ("labels", ["导演", "作者", "主演"]),
        ("labels", ["主演", "作者", "导演"]),
        ("predicate", ["导演", "主演", "作者"]),
    ]:
        page.locator("#predicates").get_by_role("button", name=heading).click()
        assert page.locator("#predicates a").all_inner_texts() == expected


def test_predicate_link_shows_its_errors(page):
    open_report(page)
    page.select_option("#kind", "extra")
    page.get_by_role("link", name="作者").click()
    assert page.inner_text("#count") == "2 of 2"
    assert page.input_value("#predicate") == "作者"
    expect(page.locator("#error-rows")).to_be_in_viewport()


def test_menu_counts_follow_the_other_filter(page):
    open_report(page)
    assert {"every kind (12)", "missed (11)"} < set(list_options(page, "#kind"))
    page.select_option("#predicate", "作者")
    assert {"every kind (2)", "missed (1)"} < set(list_options(page, "#kind"))
    page.select_option("#kind", "boundary")
    assert {"作者 (1)", "主演 (0)"} < set(list_options(page, "#predicate"))


def test_filters_match_the_list_after_back(page):
    open_report(page)
    page.select_option("#predicate", "作者")
    page.select_option("#kind", "missed")
    Path("other.html").write_text("other")
    page.goto(Path("other.html").resolve().as_uri())
    for kind, predicate, row_count in [("missed", "作者", 1), ("", "作者", 2), ("", "", 12)]:
        page.go_back()
        expect(page.locator("#error-rows tr")).to_have_count(row_count)
        assert (page.input_value("#kind"), page.input_value("#predicate")) == (kind, predicate)


def test_label_removed_by_a_rule_names_the_rule(page):
    Path("rules").mkdir()
    Path("rules/titles.toml").write_text(
        '[[rule]]\nname = "whole title"\nkind = "enclose"\nmarks = "《》"\nroles = ["subject"]\n',
        encoding="utf-8",
    )
    gold = [toy.sentence("《山海续集》由林舟写", ("山海", "作者", "林舟"))]
    open_report(page, gold, gold, rules=load_rules("rules"))
    assert "10 votes, then removed by the rule “whole title”" in page.inner_text("[data-side=gold]")


def test_label_below_a_soft_threshold_shows_its_mean_score(page):
    gold = [toy.sentence("山海由林舟写", ("山海", "作者", "林舟"))]
    member = [Sentence(gold[0].text, [Triple("山海", "作者", "林舟", probability=0.81)])]
    members = [member, [Sentence(gold[0].text)]] * 5
    open_report(page, gold, members=members, vote=Vote(threshold=0.5))
    assert "5 votes, mean score 0.45" in page.inner_text("[data-side=gold]")


def test_trunk_loss_is_distinct_from_the_members(page):
    open_report(page, losses={"member 1": [2, 1], "member 2": [3, 1], "trunk 1": [4, 2]})
    lines = page.locator("#losses polyline").all()
    first_colour, second_colour, trunk_colour = (line.get_attribute("stroke") for line in lines)
    assert first_colour == second_colour != trunk_colour
    assert {"members", "trunk"} < set(page.locator("#losses text").all_text_contents())


def test_every_kind_of_error_is_explained(page):
    open_report(page)
    kinds = ["boundary", "predicate", "swapped", "missed", "extra"]
    assert page.locator("#kinds dt").all_inner_texts() == kinds
    assert "reversed" in page.locator("#kinds dd").all_inner_texts()[kinds.index("swapped")]


@pytest.mark.parametrize("width", [375, 768, 1024, 1400])
def test_report_is_not_cut_off(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    open_report(page)
    overflowing_ids = page.eval_on_selector_all(
        "html, section",
        "elements => elements.filter(e => e.scrollWidth > e.clientWidth).map(e => e.id)",
    )
    assert overflowing_ids == []
    assert page.eval_on_selector("#losses text", "text => 12 * text.getScreenCTM().a") >= 10
