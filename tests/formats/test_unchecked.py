"""Labels that nobody has checked stay so in every format, until a person corrects or approves them."""

import json
from dataclasses import replace

import pytest

from rgpnre_fast import Entity, InputError, Record, Triple, read_labelled, write_records
from rgpnre_fast.labelling.prompt import Prompt
from rgpnre_fast.schema import schema_of

FEVER = Triple(Entity("flu", 5, 8), "causes", Entity("fever", 16, 21, "sign"), 0.7)
FLU = Record("Bird flu brings fever", (FEVER,), fields={"id": "a"})
WELL = Record("All is well", fields={"id": "b"})
FORMATS = ["jsonl", "csv", "cblue", "doccano", "label-studio"]


def written(tmp_path, name, maker="select"):
    write_records([replace(one, labelled_by=maker) for one in (FLU, WELL)], tmp_path / "out", format=name)
    return tmp_path / "out"


def edit(path, old, new):
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    return path


def makers(path):
    return [one.labelled_by for one in read_labelled(path)]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("maker", ["matching", "model", "select", None])
def test_every_format_keeps_the_maker(tmp_path, name, maker):
    records = read_labelled(written(tmp_path, name, maker))
    assert [(one.labelled_by, one.fields) for one in records] == [(maker, FLU.fields), (maker, WELL.fields)]


@pytest.mark.parametrize("name", FORMATS)
def test_a_corrected_text_is_a_persons(tmp_path, name):
    assert makers(edit(written(tmp_path, name), "causes", "has")) == [None, "select"]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("label-studio", '"predictions"', '"annotations"'), ("doccano", '"prediction_checksum"', '"x"')],
)
def test_a_text_approved_in_a_tool_is_a_persons(tmp_path, name, old, new):
    assert makers(edit(written(tmp_path, name), old, new)) == [None, None]


def test_a_name_mended_in_our_table_loses_its_old_offsets(tmp_path):
    path = edit(written(tmp_path, "csv"), ",flu,", ",Bird flu,")
    assert read_labelled(path)[0].triples == (replace(FEVER, subject=Entity("Bird flu")),)
    with pytest.raises(InputError, match="at its offsets"):
        read_labelled(edit(path, ",Bird flu,", ",gout,"))


@pytest.mark.parametrize("name", ["chosen.jsonl", "chosen.xlsx"])
def test_chosen_texts_are_not_labelled_yet(cli, tmp_path, name):
    (notes := tmp_path / "notes.jsonl").write_text(json.dumps({"text": FLU.text}))
    assert cli("select", notes, "--count", 1, "--output", tmp_path / name)[0] == 0
    assert makers(tmp_path / name) == ["select"]
    _, *examples, _ = Prompt(schema_of([FLU]), read_labelled(tmp_path / name)).messages(WELL.text)
    assert not examples
