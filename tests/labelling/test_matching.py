import json
from dataclasses import replace

import pytest

from rgpnre_fast import InputError, Record
from rgpnre_fast.formats import read_inputs, read_labelled, to_json, write_records
from rgpnre_fast.formats.native import from_json
from rgpnre_fast.labelling.matching import FactMatcher, read_facts
from rgpnre_fast.schema import Relation

CAUSES = Relation(None, "causes", None)


def matched(text, *pairs):
    matcher = FactMatcher([(subject, CAUSES, object_) for subject, object_ in pairs], [CAUSES])
    return {(one.subject.text, one.object.text) for one in matcher.label(Record(text)).triples}


@pytest.mark.parametrize(
    ("text", "pairs", "expected"),
    [
        ("flu brings fever", [("flu", "fever"), ("flu", "cough")], {("flu", "fever")}),
        ("fluid brings fever", [("flu", "fever")], set()),
        ("flu in 25037 or 250.5", [("flu", "250")], set()),
        ("😀肺炎引起发热", [("肺炎", "发热")], {("肺炎", "发热")}),
        ("支原体肺炎引起发热", [("肺炎", "发热"), ("支原体肺炎", "咳嗽")], set()),
        ("支原体肺炎是肺炎，发热", [("肺炎", "发热"), ("支原体肺炎", "咳嗽")], {("肺炎", "发热")}),
        ("flu shots bring fever", [("flu", "fever"), ("flu shot", "pain")], {("flu", "fever")}),
        ("İ: Measles brings ＦＥＶＥＲ", [("measles", "Fever")], {("Measles", "ＦＥＶＥＲ")}),
        ("5 mg for cramp", [("Mg", "cramp")], set()),
        ("word " * 12 + "flu brings high\nfever.", [("flu", "high  fever")], {("flu", "high fever")}),
        ("Flu brings pain.\n\nGout brings fever.", [("Flu", "fever")], set()),
        ("# Flu\n\nIt brings fever.", [("Flu", "fever")], {("Flu", "fever")}),
        ("Flu is here. " + "Nothing more happens. " * 50 + "A fever.", [("Flu", "fever")], set()),
        ("flu", [("flu", "flu")], set()),
    ],
)
def test_which_names_match(text, pairs, expected):
    assert matched(text, *pairs) == expected


def test_types_come_from_the_fact_the_schema_or_the_names_other_facts():
    schema = [Relation(one, "alias", one) for one in ("disease", "drug")] + [
        Relation("drug", "treats", "sign")
    ]
    facts = [
        ("aspirin", Relation(None, "alias", None), "ASA"),
        ("aspirin", Relation(None, "treats", None), "pain"),
        ("flu", Relation("disease", "alias", None), "grippe"),
        ("gout", Relation(None, "alias", None), "podagra"),
    ]
    record = FactMatcher(facts, schema).label(Record("aspirin ASA pain flu grippe gout podagra"))
    assert {one.object.text: Relation.of(one) for one in record.triples} == {
        "ASA": schema[1],
        "pain": schema[2],
        "grippe": schema[0],
        "podagra": schema[1],
    }


def test_facts_outside_the_schema_are_counted(caplog):
    stray = [("a", Relation(None, "cures", None), "b")] * 2
    FactMatcher([*stray, ("a", CAUSES, "b")], [CAUSES])
    assert "Dropped 2 facts that are not in the schema, such as 'cures'" in caplog.text
    with pytest.raises(InputError, match=r"no fact fits the schema.*'cures'"):
        FactMatcher(stray, [CAUSES])


@pytest.mark.parametrize("name", ["facts.csv", "facts.xlsx"])
def test_our_table_of_facts_is_read(tmp_path, name):
    facts = [("flu", CAUSES, "-2 kg")]
    write_records([FactMatcher(facts, [CAUSES]).label(Record("flu: -2 kg"))], tmp_path / name, format="facts")
    assert list(read_facts(tmp_path / name)) == facts


@pytest.mark.parametrize("name", ["facts", "csv"])
def test_what_the_texts_only_deny_is_no_known_fact(tmp_path, name):
    facts = [("flu", CAUSES, "fever"), ("flu", CAUSES, "rash")]
    record = FactMatcher(facts, [CAUSES]).label(Record("flu: fever, and no rash"))
    fever, rash = record.triples
    record = replace(record, triples=(fever, replace(rash, negated=True)))
    write_records([record], tmp_path / "facts.csv", format=name)
    assert list(read_facts(tmp_path / "facts.csv")) == facts[:1]


def test_struck_and_incomplete_facts_are_left_out(tmp_path):
    rows = "Head;Relation;Tail;verdict\n肺炎;causes;发热;\n肺炎;causes;秃头;no\n肺炎;causes;;\n"
    (tmp_path / "facts.csv").write_text(rows, encoding="utf-16")
    assert list(read_facts(tmp_path / "facts.csv")) == [("肺炎", CAUSES, "发热")]


@pytest.mark.parametrize("fields", [{}, {"labelled_by": "Ann", "input_labelled_by": "Bo"}])
@pytest.mark.parametrize("maker", [None, "matching"])
def test_a_record_says_who_labelled_it_beside_the_inputs_fields(tmp_path, fields, maker):
    record = Record("flu", fields=fields, labelled_by=maker)
    (path := tmp_path / "labels.jsonl").write_text(json.dumps(to_json(record)))
    assert list(read_labelled(path)) == [record] == [from_json(to_json(record))]
    # A prediction for that text must not say that it was matched.
    assert to_json(next(read_inputs(path))).get("labelled_by") != "matching"
