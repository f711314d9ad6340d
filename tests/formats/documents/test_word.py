import io
import zipfile

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image

from rgpnre_fast.errors import InputError
from rgpnre_fast.formats.documents.word import MAX_XML_BYTES
from tests.formats.support import text_of

NAMESPACES = nsdecls("w") + ' xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'


def run(text):
    return f"<w:r><w:t>{text}</w:t></w:r>"


@pytest.fixture
def saved(tmp_path):
    def save(document, xml=""):
        document.element.body.extend(parse_xml(f"<w:body {NAMESPACES}>{xml}</w:body>"))
        document.save(tmp_path / "note.docx")
        return tmp_path / "note.docx"

    return save


def rewrite(path, changes):
    """Replace or add parts of a Word file, each by a function of its old content."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts |= {name: change(parts.get(name)) for name, change in changes.items()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def test_headings_and_lists_follow_their_styles(saved):
    document = docx.Document()
    document.add_heading("痛风", 1)
    document.add_paragraph("可用").add_run("秋水仙碱").bold = True
    document.styles.add_style("小节", 1).base_style = document.styles["Heading 2"]
    document.add_paragraph("治疗", "小节")
    document.styles.add_style("标题 3", 1)
    document.add_paragraph("急性期", "标题 3")
    document.add_paragraph().add_run("护理").bold = True
    document.add_paragraph("休息", "List Bullet")
    document.add_paragraph("冷敷", "List Number")
    outlined = f'<w:p><w:pPr><w:outlineLvl w:val="3"/></w:pPr>{run("预后")}</w:p>'
    expected = "# 痛风\n\n可用秋水仙碱\n\n## 治疗\n\n### 急性期\n\n**护理**\n\n- 休息\n- 冷敷\n\n#### 预后"
    assert text_of(saved(document, outlined)) == expected


BOX = f"<w:txbxContent><w:p>{run('box')}</w:p></w:txbxContent>"


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        (f"<w:p><w:del><w:r><w:delText>a</w:delText></w:r></w:del><w:ins>{run('b')}</w:ins></w:p>", "b"),
        (f"<w:p><w:moveFrom>{run('a')}</w:moveFrom>{run('b')}<w:moveTo>{run('a')}</w:moveTo></w:p>", "ba"),
        (f"<w:p><w:pPr><w:rPr><w:del/></w:rPr></w:pPr>{run('a')}</w:p><w:p>{run('b')}</w:p>", "ab"),
        (
            f"<w:sdt><w:sdtContent><w:p><w:hyperlink>{run('a')}</w:hyperlink></w:p></w:sdtContent></w:sdt>",
            "a",
        ),
        (f"<w:p><w:r><w:instrText>REF x</w:instrText></w:r>{run('a')}</w:p>", "a"),
        (
            f"<w:p>{run('a')}<w:r><mc:AlternateContent><mc:Choice>{BOX}</mc:Choice>"
            f"<mc:Fallback>{BOX}</mc:Fallback></mc:AlternateContent></w:r>{run('b')}</w:p>",
            "ab\n\nbox",
        ),
        (
            f'<w:p><w:r><w:sym w:font="Symbol" w:char="F0B3"/></w:r>{run("10")}'
            '<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>9</w:t></w:r></w:p>',
            "≥10⁹",
        ),
    ],
    ids=["tracked", "moved", "joined", "control", "field", "box", "symbols"],
)
def test_text_reads_as_with_all_changes_accepted(saved, xml, expected):
    assert text_of(saved(docx.Document(), xml)) == expected


def test_merged_and_nested_cells(saved):
    document = docx.Document()
    table = document.add_table(3, 3, "Light Grid")
    table.cell(0, 1).merge(table.cell(0, 2)).text = "Treatment"
    table.cell(1, 0).merge(table.cell(2, 0)).text = "Gout"
    table.cell(1, 1).text, table.cell(2, 1).text = "Colchicine", "Allopurinol"
    inner = table.cell(2, 2).add_table(1, 2)
    inner.cell(0, 0).text, inner.cell(0, 1).text = "dose", "100 mg"
    assert text_of(saved(document)).split("\n") == [
        "|  | Treatment |  |",
        "| --- | --- | --- |",
        "| Gout | Colchicine |  |",
        "| Gout | Allopurinol | dose, 100 mg |",
    ]


def test_footnotes_follow_the_text_and_an_embedded_file_is_reported(saved, caplog):
    links = (
        b'<Relationship Type="x/footnotes" Target="notes.xml"/><Relationship Type="x/aFChunk" Target="a"/></'
    )
    notes = f"<w:footnotes {NAMESPACES}><w:footnote><w:p>{run('note')}</w:p></w:footnote></w:footnotes>"
    changes = {
        "word/_rels/document.xml.rels": lambda old: old.replace(b"</", links),
        "word/notes.xml": lambda _: notes,
    }
    assert text_of(rewrite(saved(docx.Document(), f"<w:p>{run('a')}</w:p>"), changes)) == "a\n\nnote"
    assert "embedded files is left out" in caplog.text


def test_pictures_alone_get_a_message(saved):
    document, picture = docx.Document(), io.BytesIO()
    Image.new("L", (9, 9)).save(picture, "PNG")
    document.add_picture(picture)
    with pytest.raises(InputError, match="pictures but no text"):
        text_of(saved(document))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda old: old[:-30], "damaged"),
        (lambda _: "<workbook/>", "not a Word file"),
        (lambda _: '<!DOCTYPE d [<!ENTITY e SYSTEM "other.txt">]><document>&e;</document>', "document type"),
        (lambda _: bytes(MAX_XML_BYTES + 1), "unpacks to over the limit"),
    ],
)
def test_unusable_content_gets_a_message(saved, change, message):
    with pytest.raises(InputError, match=message):
        text_of(rewrite(saved(docx.Document()), {"word/document.xml": change}))
