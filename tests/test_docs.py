import re
import shlex
import shutil
from pathlib import Path

import pytest

from rgpnre_fast import read_labelled
from tests.support import RECORDS, keys, write_records
from tools import reference

ROOT = Path(__file__).parent.parent
READMES = [ROOT / "README.md", ROOT / "README.zh.md"]
PAGES = [*READMES, *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(page):
    return [shlex.split(line, comments=True) for line in "".join(blocks(page, "bash")).splitlines()]


EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, code in enumerate(blocks(page, "python"))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_a_python_example_runs(code, memorised, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in set(re.findall(r'(?:from_pretrained|distill)\("(.*?)"', code)):
        shutil.copytree(memorised, name)
    for split in ("train", "dev", "test"):
        write_records(tmp_path / f"{split}.jsonl", RECORDS)
    exec(code, {})


@pytest.mark.parametrize("page", READMES, ids=lambda page: page.stem)
def test_a_readmes_commands_run_on_its_example(page, cli, encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_records(Path("train.jsonl"), RECORDS)
    with Path("train.jsonl").open("a", encoding="utf-8") as labels:
        labels.writelines(blocks(page, "json"))
    Path("notes.txt").write_text("\n".join(record.text for record in RECORDS), "utf-8")
    Path("schema.csv").write_text("predicate\n检查\n", "utf-8")
    Path("known.csv").write_text("subject,predicate,object\n肺炎,检查,MRI\n", "utf-8")
    for program, command, *arguments in commands(page):
        if program == "rgpnre-fast":
            tiny = ["--encoder", encoder, "--epochs", 1] if command == "train" else []
            status, _, log = cli(command, *arguments, *tiny)
            assert status == 0, log
    assert len(read_labelled("triples.jsonl")) == len(RECORDS)
    assert keys(read_labelled("labels.jsonl")[0]) == {("肺炎", "检查", "MRI")}
    assert {one.text for one in read_labelled("corrected.xlsx")} == {one.text for one in RECORDS}


def test_both_readmes_give_the_same_commands():
    english, chinese = map(commands, READMES)
    assert chinese == english


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    def exists(name, anchor):
        target = page.parent / name if name else page
        if not anchor:
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
        return anchor in {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}

    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    assert [link for link in links if not exists(*link)] == []


def test_the_reference_pages_are_current():
    for path, content in reference.pages().items():
        assert path.read_text("utf-8") == content, "run python -m tools.reference"
