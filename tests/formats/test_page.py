import html
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rgpnre_fast import write_records
from rgpnre_fast.errors import InputError
from rgpnre_fast.formats.marking import LANES, Mark, cut_into_pieces
from rgpnre_fast.formats.page import MAX_CHARACTERS, MAX_TEXTS
from rgpnre_fast.formats.writers import WRITERS
from rgpnre_fast.records import Entity, Record, Triple
from rgpnre_fast.text.lines import unwrap
from tests.formats.support import AWKWARD, DENIAL, NAMES, found, in_browser, predictions, seeded, write


@seeded
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 6)), max_size=LANES, unique=True))
def test_nested_and_crossing_marks_each_cover_their_own_span_in_one_lane(spans):
    text = "abcdefghijklmno"
    marks = [Mark(start, start + length, "", "") for start, length in spans]
    pieces = list(cut_into_pieces(text, marks))
    assert "".join(piece.text for piece in pieces) == text
    assert all(len(dict(piece.marks)) == len(piece.marks) for piece in pieces)
    for mark in marks:
        covered = [(lane, piece) for piece in pieces for lane, one in piece.marks if one == mark]
        assert "".join(piece.text for _, piece in covered) == text[mark.start : mark.end]
        assert len({lane for lane, _ in covered}) == 1 and mark in covered[-1][1].ending


@seeded
@given(predictions())
def test_the_marked_text_is_the_users_text(tmp_path_factory, record):
    page = write("html", [record], tmp_path_factory.mktemp("page") / "out.html").read_bytes().decode()
    marked = re.search('<p class="text"[^>]*>(.*?)</p>', page, re.DOTALL)[1]
    assert html.unescape(re.sub("</?(span|i)[^>]*>", "", marked)) == record.text


def test_too_much_for_a_page_is_refused_without_reading_on():
    endless = iter(lambda: Record("a", source="in.txt"), None)
    with pytest.raises(InputError, match=r"in\.txt: past what one page holds"):
        WRITERS["html"]().admit(endless)
    with pytest.raises(InputError, match="--format csv"):
        WRITERS["html"]().admit([Record("a" * (MAX_CHARACTERS + 1))])
    assert len(WRITERS["html"]().admit([Record("a")] * MAX_TEXTS)) == MAX_TEXTS


def test_in_a_browser_text_stays_text_and_the_graph_is_legible(tmp_path):
    stars = [found(f"hub{n % 9}. leaf{n}.", (f"hub{n % 9}.", "has", f"leaf{n}.")) for n in range(90)]
    loops = found("p q", ("p", "is", "p"), ("p", "to", "q"), ("q", "to", "p"))
    seen = in_browser(
        write("html", [AWKWARD, DENIAL, loops, *stars], tmp_path / "out.html"),
        """
        const texts = (selector) => [...document.querySelectorAll(selector)].map((one) => one.textContent);
        const boxes = [...document.querySelectorAll(".node rect")].map((one) => one.getBoundingClientRect());
        const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
        return {
          title: document.title, text: texts(".text")[0], id: texts(".id")[0], nodes: texts(".node title"),
          denied: texts(".triples li:has(.denied)"),
          elements: document.querySelectorAll("img, b, script").length,
          overlaps: boxes.filter((a) => boxes.some((b) => a !== b && meet(a, b))).length,
          requests: window.performance.getEntriesByType("resource").length,
        };
        """,
    )
    nodes = seen.pop("nodes")
    assert {f"{name} (kind)" for name in ("氨氯地平", "p")} < set(nodes) and "胸痛 (kind)" not in nodes
    assert {f'{unwrap(name)} ("><img src=y>)' for name in NAMES} < set(nodes)
    assert len(nodes) == len(NAMES) + 2 + 2 + 9 + 90
    assert seen == {
        "title": "Triples",
        "text": AWKWARD.text,
        "id": "<b>7",
        "denied": ["Denied 高血压 症状 胸痛 0.75"],
        "elements": 1,
        "overlaps": 0,
        "requests": 0,
    }


def test_the_page_marks_entities_in_no_triple_and_labels_without_offsets(tmp_path):
    triple = Triple(Entity("flu"), "brings", Entity("pyrexia"))
    record = Record("flu, then fever", (triple,), entities=(Entity("fever", 10, 15, "sign"),))
    page = write("html", [record], tmp_path / "out.html").read_text("utf-8")
    assert re.findall(r'<span class="lane[^>]*>(\w+)', page) == ["flu", "fever"]
    assert 'title="Not in the text">pyrexia' in page and "<bdi>sign</bdi>" in page


def test_in_a_notebook_a_result_is_marked_text_that_styles_nothing_else(tmp_path):
    record = replace(AWKWARD, entities=(Entity("😀", 5, 6, "face"),))
    cell = '<div class="cell"><h1>a</h1><ul class="card text"><li><span class="entity">b</span></ul></div>'
    pages = {"plain.html": cell, "shown.html": cell + record._repr_html_()}
    script = """
        const style = (one) => window.getComputedStyle(one);
        const sizes = /^(height|block-size|.*-origin)$/;
        const rules = (one) => [...style(one)].filter((name) => !sizes.test(name))
          .map((name) => name + style(one).getPropertyValue(name)).sort().join();
        const marks = [...document.querySelectorAll(".rgpnre-fast .text span")];
        return {
          notebook: [...document.querySelectorAll("html, .cell, .cell *")].map(rules),
          text: document.querySelector(".rgpnre-fast .text")?.textContent,
          underlined: marks.map((one) => style(one).borderBottomWidth === "2px" && one.textContent),
          elements: document.querySelectorAll("img, b, script").length,
        };
    """
    for name, body in pages.items():
        (tmp_path / name).write_text(f'<!doctype html><meta charset="utf-8">{body}', "utf-8")
    plain, shown = (in_browser(tmp_path / name, script) for name in pages)
    assert shown.pop("notebook") == plain["notebook"]
    assert shown == {"text": record.text, "underlined": [NAMES[0], "😀", *NAMES[1:]], "elements": 0}


def test_a_struck_fact_leaves_the_page(tmp_path):
    verdicts = tmp_path / "facts.csv"
    verdicts.write_text("subject,predicate,object,verdict\nflu,causes,GOUT,no\n", "utf-8")
    record = found("flu, fever, gout", ("flu", "causes", "fever"), ("flu", "causes", "gout"))
    write_records([record], tmp_path / "out.html", verdicts=verdicts)
    page = (tmp_path / "out.html").read_text("utf-8")
    assert (
        re.findall(r'<bdi class="entity[^>]*>(\w+)', page)
        == re.findall(r'"name": "(\w+)"', page)
        == ["flu", "fever"]
    )
