from pathlib import Path

import pytest

from tests.jobs.support import as_lines, results_in

COMMAND = ["label", "texts.jsonl", "--schema", "schema.txt", "--facts", "facts.csv", "--output", "out.jsonl"]
TEXTS = [{"id": 1, "text": "flu brings fever"}, {"id": 2, "text": "all is well"}]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("texts.jsonl").write_bytes(as_lines(TEXTS))
    Path("schema.txt").write_text("predicate\ncauses\n")
    Path("facts.csv").write_text("subject,predicate,object\nflu,causes,fever\n")


def test_every_text_is_written_and_a_stopped_job_resumes_with_the_same_facts(cli):
    Path("texts.jsonl").write_bytes(as_lines([*TEXTS * 500, b"{"]))
    assert cli(*COMMAND)[0] == 1
    status, _, log = cli(*COMMAND, "--resume", "--on-error", "record")
    *results, bad = results_in(Path("out.jsonl"))
    assert status == 0 and "Resuming after 1,000 texts" in log and "error" in bad
    assert [(one["id"], len(one["triples"]), one["labelled_by"]) for one in results] == [
        (1, 1, "matching"),
        (2, 0, "matching"),
    ] * 500
    Path("facts.csv").write_text("subject,predicate,object\nflu,causes,cough\n")
    assert "--facts has changed" in cli(*COMMAND, "--resume")[2]


def test_scoring_or_exporting_such_labels_says_what_they_are(cli):
    cli(*COMMAND)
    assert "not accuracy" in cli("evaluate", "out.jsonl", "--predictions", "out.jsonl")[2]
    cli("reformat", "out.jsonl", "--output", "out.csv")
    assert "not accuracy" in cli("evaluate", "out.csv", "--predictions", "out.jsonl")[2]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--output out.csv", "end the name in .jsonl"),
        ("--output schema.txt", "schema.txt: is the input"),
        ("--llm-model m", "only for --llm"),
        ("--facts schema.txt", "has no header with the columns subject, predicate, object"),
    ],
)
def test_wrong_options_are_refused(cli, options, said):
    status, _, log = cli(*COMMAND, *options.split())
    assert status == 1 and said in log
