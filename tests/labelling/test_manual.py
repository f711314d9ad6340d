"""The commands of docs/labelling.md."""

import re
import shlex
from pathlib import Path

from rgpnre_fast import read_labelled, write_records
from rgpnre_fast.schema import schema_of
from tests.labelling.chat_server import ChatServer, reply, triples
from tests.support import RECORDS

PAGE = Path(__file__).parents[2] / "docs/labelling.md"


def test_raw_texts_become_a_model_and_texts_to_correct(cli, encoder, tmp_path, monkeypatch):
    def run(block):
        for _, command, *arguments in map(shlex.split, block.splitlines()):
            if command == "train":
                arguments += ["--epochs", 1, *([] if "--from" in arguments else ["--encoder", encoder])]
            status, _, log = cli(command, *arguments)
            assert status == 0, log

    def keys(records):
        return {triple.key for record in records for triple in record.triples}

    monkeypatch.chdir(tmp_path)
    match, ask, train, select, again = re.findall(r"```sh\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    Path("notes.txt").write_text("\n".join(one.text for one in RECORDS), "utf-8")
    rows = [("subject_type", "predicate", "object_type"), *schema_of(RECORDS)]
    Path("schema.csv").write_text("\n".join(map(",".join, rows)), "utf-8")
    write_records(RECORDS, "known.csv", format="facts")

    with ChatServer() as server:
        server.script = lambda text, _: reply(triples(*keys(one for one in RECORDS if one.text == text)))
        run(ask.replace("http://localhost:8080/v1", server.url))
    assert keys(read_labelled("labels.jsonl")) == keys(RECORDS)
    run(match)
    assert keys(RECORDS[:1]) < keys(read_labelled("labels.jsonl")) <= keys(RECORDS)

    run(train + select)
    assert {one.text for one in read_labelled("corrected.xlsx")} == {one.text for one in RECORDS}
    write_records(RECORDS[:3], "corrected.xlsx", format="csv")
    run(again)
    assert {one.text for one in read_labelled("corrected2.xlsx")} == {one.text for one in RECORDS[3:]}
