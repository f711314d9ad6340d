import pytest
from PIL import Image
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import BaseDocTemplate, Frame, PageBreak, PageTemplate, Paragraph, Table

from rgpnre_fast.errors import InputError
from rgpnre_fast.formats.documents import blocks
from tests.formats.support import text_of

registerFont(UnicodeCIDFont("STSong-Light"))
ENGLISH = "Colchicine relieves an acute attack of gout, and allopurinol lowers the level of uric acid"
CHINESE = "高血压患者可选用氨氯地平或缬沙坦，并应定期复查肾功能"
ROWS = [["Disease", "Drug"], ["Gout", "Colchicine"], ["Asthma", "Budesonide"]]
BOLD_HEADER = ("FONT", (0, 0), (-1, 0), "Helvetica-Bold")


def paragraph(text, size=10, font="Helvetica", bullet=None, **options):
    options = {"leading": 1.3 * size, "spaceAfter": 8, **options}
    return Paragraph(text, ParagraphStyle("style", fontName=font, fontSize=size, **options), bullet)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "paper.pdf"


def typeset(path, story, columns=1, running=False, **options):
    def decorate(canvas, document):
        if running:
            canvas.setFont("Helvetica", 9)
            canvas.drawString(60, 810, f"Journal of Joints 12, page {document.page + 40}")
            canvas.setFont("Helvetica", 12)
            canvas.drawString(290, 30, f"- {document.page} -")

    frames = [Frame(60 + 480 / columns * column, 60, 480 / columns - 10, 720) for column in range(columns)]
    template = PageTemplate(frames=frames, onPage=decorate)
    BaseDocTemplate(str(path), pageTemplates=[template], **options).build(story)
    return text_of(path)


def test_headings_go_by_size_and_weight(path):
    story = [
        paragraph("Gout", 18),
        paragraph("Treatment", 14),
        paragraph("Acute attacks", font="Helvetica-Bold"),
        paragraph(f"{ENGLISH} <b>quickly</b> in 4×10<super>9</super> cases."),
        paragraph(f"{ENGLISH} {ENGLISH}", bullet="•", leftIndent=20),
        paragraph("Rest", bullet="2.", leftIndent=20),
    ]
    assert typeset(path, story).split("\n\n") == [
        "# Gout",
        "## Treatment",
        "### Acute attacks",
        f"{ENGLISH} quickly in 4×10⁹ cases.",
        f"- {ENGLISH} {ENGLISH}\n- Rest",
    ]


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("spacing", [{}, {"spaceAfter": 0, "firstLineIndent": 20}, {"leading": 21}])
@pytest.mark.parametrize("chinese", [False, True])
def test_paragraphs_are_joined_across_lines_columns_and_pages(path, columns, spacing, chinese):
    if chinese:
        texts = ["，".join([CHINESE] * count) + "。" for count in (7, 150, 1, 90)]
        spacing = {**spacing, "font": "STSong-Light", "wordWrap": "CJK"}
    else:
        texts = [", ".join([ENGLISH] * count) + "." for count in (7, 90, 1, 50)]
    story = [paragraph(text, **spacing) for text in texts]
    assert typeset(path, story, columns, running=True).split("\n\n") == texts


def test_short_lines_stay_apart(path):
    lines = ["Diagnosis: gout", "Treatment: colchicine", "Allergies: none"]
    assert typeset(path, [paragraph(line, spaceAfter=0) for line in lines]).split("\n\n") == lines


def test_headings_that_open_pages_stay_apart(path):
    story, expected = [], []
    for number in 1, 2:
        heading = f"Case {number}: a long history of painful joints"
        story += [paragraph(heading, 14), paragraph(f"{ENGLISH}."), PageBreak()]
        expected += [f"# {heading}", f"{ENGLISH}."]
    assert typeset(path, story).split("\n\n") == expected


@pytest.mark.parametrize("rules", ["GRID", "LINEBELOW"])
def test_a_table_keeps_its_place_and_its_rows(path, rules):
    table = Table(ROWS, colWidths=100, style=[(rules, (0, 0), (-1, -1), 0.5, "black"), BOLD_HEADER])
    assert typeset(path, [paragraph("Before."), table, paragraph("After.")]) == (
        "Before.\n\n| Disease | Drug |\n| --- | --- |\n| Gout | Colchicine |\n"
        "| Asthma | Budesonide |\n\nAfter."
    )


def test_ruled_cells_may_wrap_and_merge(path):
    style = [("GRID", (0, 0), (-1, -1), 0.5, "black"), ("SPAN", (0, 0), (0, 1))]
    table = Table([["Gout", paragraph(ENGLISH)], ["", "Rest"]], colWidths=100, style=style)
    assert typeset(path, [table]) == f"| Gout | {ENGLISH} |\n| Gout | Rest |"


@pytest.mark.parametrize("angle", [0, 90])
def test_columns_drawn_line_by_line_are_read_one_by_one(path, angle):
    left = ["Gout is an arthritis that needs a treat-", "ment with a drug such as the first-"]
    right = ["line colchicine, and this treatment is", "known to relieve the pain in a day."]
    canvas = Canvas(str(path), pagesize=(595, 595))
    canvas.translate(595 if angle else 0, 0)
    canvas.rotate(angle)
    for row, texts in enumerate(zip(left, right, strict=True)):
        for x, text in zip((60, 310), texts, strict=True):
            canvas.drawString(x, 400 - 15 * row, text)
    canvas.save()
    assert text_of(path) == (
        "Gout is an arthritis that needs a treatment with a drug such as the first-line colchicine, "
        "and this treatment is known to relieve the pain in a day."
    )


def test_a_character_drawn_alone_in_a_font_that_is_not_embedded_is_kept(path):
    canvas = Canvas(str(path))
    canvas.setFont("STSong-Light", 10)
    for x, text in (60, "患者"), (80, "无"), (90, "发热"):
        canvas.drawString(x, 400, text)
    canvas.save()
    assert text_of(path) == "患者无发热"


def test_characters_without_a_name_are_reported(path, caplog):
    canvas = Canvas(str(path))
    canvas.drawString(60, 400, ENGLISH)
    canvas.addLiteral(r"BT 60 300 Td (a\000b) Tj ET")
    canvas.save()
    assert "a\ufffdb" in text_of(path) and "their font does not name" in caplog.text


def draw(path, *pages):
    """Each page is its text, and whether a picture covers it."""
    canvas = Canvas(str(path))
    for text, is_scan in pages:
        if is_scan:
            canvas.drawImage(ImageReader(Image.new("L", (9, 9))), 0, 0, 595, 842)
        canvas.drawString(60, 400, text)
        canvas.showPage()
    canvas.save()
    return path


def test_a_scan_gets_a_message_even_with_a_stamp(path):
    with pytest.raises(InputError, match=r"paper\.pdf: a scanned PDF.*OCR"):
        text_of(draw(path, ("", True), ("Scanned by a phone", True), ("", False)))


def test_scanned_pages_are_reported_unless_they_have_a_text_layer(path, caplog):
    assert text_of(draw(path, ("", True), (ENGLISH, True), ("", False), ("", True))) == ENGLISH
    (message,) = caplog.messages
    assert "are scans" in message and message.endswith(": 1, 4")


def test_an_unusable_file_gets_a_message(path, monkeypatch):
    with pytest.raises(InputError, match="an encrypted PDF"):
        typeset(path, [paragraph("Gout")], encrypt="secret")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="a damaged PDF"):
        text_of(path)
    monkeypatch.setattr(blocks, "MAX_RECORD_CHARACTERS", 50)
    with pytest.raises(InputError, match="longer than the limit"):
        typeset(path, [paragraph(ENGLISH)])
