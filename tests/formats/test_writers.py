import csv
import io
import json
import pickle
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from rgpnre_fast.errors import InputError
from rgpnre_fast.formats import iter_predictions, read_labelled, read_texts, to_json
from rgpnre_fast.formats.graph.names import node_id
from rgpnre_fast.formats.native import from_json
from rgpnre_fast.formats.writers import WRITERS, check_holds_entities
from rgpnre_fast.formats.writing import as_text
from rgpnre_fast.jobs.fingerprints import input_identity
from rgpnre_fast.records import Entity, Record
from tests.formats.support import AWKWARD, DENIAL, facts_of, found, predictions, seeded, write

READ_BACK = ("jsonl", "cblue", "csv", "doccano", "label-studio")
EMOJI = found("😀流感😀发热了", ("流感", "症状", "发热"), ("流感", "伴随", "发热", 0.5))


ENTITIES = replace(EMOJI, entities=(Entity("流感", 1, 3, "kind", 0.75), Entity("了", 6, 7, "aspect", 0.25)))


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


_FIELDS = st.dictionaries(
    st.sampled_from(["ward", "病区", "entities", "tokens", "=sum"]),
    st.sampled_from(["007", "SEPT9", "true", "'", " a,\r\n"])
    | st.lists(st.integers() | st.none(), max_size=2),
    max_size=3,
)


@seeded
@given(st.lists(st.tuples(predictions(), _FIELDS), min_size=1, max_size=3))
@example([(AWKWARD, {}), (DENIAL, {"ward": "3-5"}), (EMOJI, {}), (found("calm"), {}), (found("calm"), {})])
def test_every_format_reads_back_with_the_same_labels_and_fields(tmp_path_factory, drawn):
    folder = tmp_path_factory.mktemp("formats")
    records = [replace(one, fields={"id": f"n{n}", **fields}) for n, (one, fields) in enumerate(drawn)]
    for name in READ_BACK:
        read = read_labelled(write(name, records, folder / name), encoding="utf-8")
        if name == "cblue":
            assert [(one.text, [triple.key for triple in one.triples]) for one in read] == [
                (one.text, [triple.key for triple in one.triples]) for one in records
            ]
        else:
            assert facts_of(read) == facts_of(records)
        # A cell holds text.
        form = as_text if name == "csv" else repr
        assert [{key: form(value) for key, value in one.fields.items()} for one in read] == [
            {key: form(value) for key, value in one.fields.items()} for one in records
        ]
    write("neo4j", records, folder / "graph")
    names = {row["id:ID"]: row["name"] for row in rows(folder / "graph/nodes.csv")}
    edges = rows(folder / "graph/relationships.csv")
    assert all(node_id(name) == id_ for id_, name in names.items())
    assert {edge[end] for edge in edges for end in (":START_ID", ":END_ID")} == set(names)
    assert [(edge["text"], edge[":START_ID"], edge[":TYPE"], edge[":END_ID"]) for edge in edges] == [
        (one.text, node_id(triple.key[0]), "NOT_" * triple.negated + triple.predicate, node_id(triple.key[2]))
        for one in records
        for triple in one.triples
    ]


def test_json_lines_hold_entities_with_their_scores_only_if_there_are_any_to_tell(tmp_path):
    records = [ENTITIES, Record("calm", entities=()), EMOJI]
    first, second, third = items = lines(path := write("jsonl", records, tmp_path / "out"))
    assert first["entities"][1] == {"text": "了", "start": 6, "end": 7, "type": "aspect", "score": 0.25}
    assert second["entities"] == [] and "entities" not in third
    for read in list(iter_predictions(path)), list(map(from_json, items)):
        assert read == records and [one.score for one in read[0].entities] == [0.75, 0.25]


@pytest.mark.parametrize("name", ["doccano", "label-studio"])
def test_annotation_tools_get_every_entity_once_and_give_it_back(tmp_path, name):
    path = write(name, [ENTITIES, Record("calm", entities=())], tmp_path / "out")
    for first, second in read_labelled(path), iter_predictions(path):
        assert first.entities == (*ENTITIES.entities, EMOJI.triples[0].object) and second.entities == ()
        assert facts_of([first]) == facts_of([EMOJI])


def test_an_entity_in_no_triple_reaches_the_labelling_config_and_the_graph(tmp_path):
    [task] = json.loads(write("label-studio", [ENTITIES], tmp_path / "tasks.json").read_bytes())
    assert [one.get("score") for one in task["predictions"][0]["result"][:3]] == [0.75, 0.25, None]
    config = ElementTree.parse(tmp_path / "tasks.config.xml")
    assert [one.get("value") for one in config.iter("Label")] == ["kind", "aspect"]
    nodes = rows(write("neo4j", [ENTITIES], tmp_path / "graph") / "nodes.csv")
    assert {row["name"]: row[":LABEL"] for row in nodes}["了"] == "Entity;aspect"


@pytest.mark.parametrize("name", ["csv", "cblue"])
def test_a_format_without_a_place_for_entities_says_which_have_one(name):
    with pytest.raises(InputError, match="these do: jsonl, doccano, label-studio, graphml, rdf, neo4j, html"):
        check_holds_entities(name)


@pytest.mark.parametrize("entities", [None, (), (Entity("a", 0, 1),)])
@pytest.mark.parametrize("own", ["Bayer", [], [{"text": "b", "start": 2, "end": 3, "type": "ORG"}]])
def test_an_inputs_own_entities_are_neither_lost_nor_read_as_results(save, tmp_path, own, entities):
    fields = {"entities": own, "input_entities": 1}
    [text] = read_texts(save([{"text": "a b"} | fields]))
    result = replace(text, entities=entities)
    [item] = lines(path := write("jsonl", [result], tmp_path / "out"))
    assert item["entities" if entities is None else "input_entities"] == own
    assert (
        list(iter_predictions(path)) == [from_json(item)] == [Record("a b", fields=fields, entities=entities)]
    )
    assert input_identity(from_json(item)) == input_identity(text)


def test_an_earlier_results_entities_do_not_go_into_the_next(save):
    [text] = read_texts(save([to_json(ENTITIES)]))
    assert to_json(text) == {"text": EMOJI.text, "triples": []}


def test_a_denial_is_marked_and_only_tables_and_graphs_unwrap_a_name(tmp_path):
    [item] = lines(write("jsonl", [DENIAL], tmp_path / "out.jsonl"))
    asserted, denied = item["triples"]
    assert (
        asserted["object"]["text"] == "氨氯\n地平" and "negated" not in asserted and denied["negated"] is True
    )
    assert from_json(item) == DENIAL
    table = rows(write("csv", [DENIAL], tmp_path / "out.csv"))
    assert [(row["object"], row["negated"]) for row in table] == [("氨氯地平", "false"), ("胸痛", "true")]
    graph = write("neo4j", [DENIAL], tmp_path / "graph")
    assert [row["name"] for row in rows(graph / "nodes.csv")] == ["高血压", "氨氯地平", "胸痛"]
    edges = [(row[":TYPE"], row["negated:boolean"]) for row in rows(graph / "relationships.csv")]
    assert edges == [("药物", "false"), ("NOT_症状", "true")]
    assert "negated" not in write("cblue", [DENIAL], tmp_path / "cblue").read_text("utf-8")


@pytest.mark.parametrize("name", ["cblue", "csv", "doccano", "label-studio"])
def test_labels_that_came_with_the_input_do_not_hide_the_results(tmp_path, name):
    record = found("a b", ("a", "new", "b"), ward="3", spo_list=[], triple_list=[["a", "old", "b"]])
    (read,) = read_labelled(write(name, [record], tmp_path / "out"))
    assert [triple.key for triple in read.triples] == [("a", "new", "b")]
    assert "ward" in (tmp_path / "out").read_text("utf-8")


@pytest.mark.parametrize("name", ["jsonl", "cblue", "csv", "doccano", "label-studio", "neo4j"])
def test_each_result_is_written_before_the_next_is_taken(name):
    files = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]

    def results():
        for text in ("first a b", "second a b"):
            yield found(text, ("a", "to", "b"))
            written = [file.buffer.getvalue().decode() for file in files]
            assert any(text in one and one.endswith("\n") for one in written)

    WRITERS[name]().write(results(), files, [])


def test_a_submission_has_a_line_for_each_text_unmodified(tmp_path):
    records = [found(" a\tb ", ("a", "to", "b")), Record(""), found("a b", ("a", "to", "b", 1, None))]
    spo = {"subject": "a", "predicate": "to", "object": {"@value": "b"}}
    assert lines(write("cblue", records, tmp_path / "out")) == [
        {"text": " a\tb ", "spo_list": [spo | {"subject_type": "kind", "object_type": {"@value": "kind"}}]},
        {"text": "", "spo_list": []},
        {"text": "a b", "spo_list": [spo]},
    ]


def test_doccano_counts_utf16_units_and_never_repeats_an_id(tmp_path):
    first, second = lines(write("doccano", [EMOJI, EMOJI], tmp_path / "out"))
    assert [(span["start_offset"], span["end_offset"]) for span in first["entities"]] == [(2, 4), (6, 8)]
    assert len({span["id"] for row in (first, second) for span in row["entities"]}) == 4


def test_label_studio_counts_code_points_and_gets_one_relation_a_pair_and_a_config(tmp_path):
    task, _ = json.loads(write("label-studio", [EMOJI, AWKWARD], tmp_path / "tasks.json").read_bytes())
    _, fever, relation = task["predictions"][0]["result"]
    assert fever["value"] == {"start": 4, "end": 6, "text": "发热", "labels": ["kind"]}
    assert relation["labels"] == ["症状", "伴随"]
    assert task["predictions"][0]["score"] == 0.5 and "annotations" not in task
    config = ElementTree.parse(tmp_path / "tasks.config.xml")
    assert [one.get("value") for one in config.iter("Relation")] == [
        name + suffix
        for suffix in ("", " (negated)")
        for name in ("症状", "伴随", AWKWARD.triples[0].predicate)
    ]
    assert [one.get("value") for one in config.iter("Label")] == ["kind", AWKWARD.triples[0].subject.type]
    assert config.find("Labels").attrib == {"name": fever["from_name"], "toName": fever["to_name"]}
    assert json.loads(write("label-studio", [], tmp_path / "none.json").read_bytes()) == []


def test_a_spreadsheet_keeps_formulas_and_numbers_as_text_and_loses_no_text(tmp_path):
    guarded = ["=1+1", "+x", "-x", "@x", "\tx", "\rx", " =x", "＝x", "'=x", "007", "3-5", "1.50", "1" * 18]
    guarded += [
        "SEPT9",
        "Marc1",
        "Dec-1",
        "2 March",
        "May 5, 2020",
        "12月1日",
        "三月五日",
        "9:30 pm",
        "下午3时",
    ]
    guarded += ["FALSE", "true", "$5", "(5)", "5%", "2310009E13", "２０２０", "2020-03-05T10:00"]
    plain = ["'tis", "2020", "5 mg", "", "  ", "May", "T4", "E2", "p53", "DECR1", "3天", "三七", "true love"]
    records = [Record(text, fields={"=note": text}) for text in guarded + plain]
    path = write("csv", records, tmp_path / "out.csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbfid,text,")
    expected = ["'" + text for text in guarded] + plain
    assert [(row["text"], row["'=note"]) for row in rows(path)] == [(text, text) for text in expected]
    assert facts_of(read_labelled(path)) == facts_of(records)


def test_a_spreadsheet_loses_no_field_that_is_late_long_or_named_like_a_column(tmp_path, caplog):
    first = found("a b", ("a", "to", "b"), ID="x1", Subject="maths", tags=["p"], long="😀" * 40_000)
    path = write("csv", [first, found("c", late=1)], tmp_path / "out.csv")
    table = rows(path)
    assert [(row["id"], row["subject"], row["input_Subject"], row["tags"]) for row in table] == [
        ("x1", "a", "maths", '["p"]'),
        *[("x1", "", "maths", '["p"]')] * 2,
        ("2", "", "", ""),
    ]
    assert table[-1]["more_fields"] == '{"late": 1}'
    assert max(len(cell.encode("utf-16-le")) // 2 for row in table for cell in row.values()) <= 32_767
    one, two = read_labelled(path)
    assert (one.triples, one.fields["long"], two.fields["late"]) == (first.triples, "😀" * 40_000, 1)
    assert not caplog.text


def test_a_row_added_to_our_spreadsheet_joins_its_text_even_after_sorting(tmp_path):
    long = "gout " + "filler. " * 3000 + "needs rest and water"
    path = write("csv", [found(long, ("gout", "needs", "rest")), found("a b")], tmp_path / "out.csv")
    table = rows(path)
    table.append({"text": table[1]["text"], "subject": "gout", "predicate": "needs", "object": "water"})
    with path.open("w", encoding="utf-8", newline="") as file:
        sheet = csv.DictWriter(file, list(table[0]))
        sheet.writeheader()
        sheet.writerows(reversed(table))
    assert [(one.text, {t.object.text for t in one.triples}) for one in read_labelled(path)] == [
        ("a b", set()),
        (long, {"rest", "water"}),
    ]


@pytest.mark.parametrize("name", READ_BACK)
def test_fields_that_only_share_a_name_with_labels_are_kept(tmp_path, name):
    values = {"tokens": "12", "entities": "Bayer", "relations": "aunt", "spo_list": "none"}
    values |= {"triples": "three", "capped": "maybe"}
    source = tmp_path / "in.csv"
    source.write_text(f"text,{','.join(values)}\nfever,{','.join(values.values())}\n")
    [read] = read_labelled(write(name, list(read_texts(source)), tmp_path / "out"))
    assert values.items() <= {key.removeprefix("input_"): one for key, one in read.fields.items()}.items()


@pytest.mark.parametrize("name", READ_BACK)
def test_numbers_come_out_as_they_went_in_and_json_is_valid(tmp_path, name):
    numbers = "[2e999, 0.1234567890123456789012, 1.50, 1E-3, 1e-05, 1e+16, 0.25]"
    source = tmp_path / "in.jsonl"
    source.write_text(f'{{"text": "a", "lab": {{"doses": {numbers}, "gaps": [NaN, -Infinity]}}}}\n')
    records = pickle.loads(pickle.dumps(list(read_texts(source))))
    path = write(name, records, tmp_path / "out")
    written = rows(path)[0]["lab"] if name == "csv" else path.read_text()
    assert f'{{"doses": {numbers}, "gaps": [null, "-Infinity"]}}' in written


def test_every_doccano_row_has_the_same_fields_and_none_is_null(tmp_path):
    records = [found("a", ward=3), found("b", ward=None, bed=1), Record("", error="line 3: cut")]
    table = lines(write("doccano", records, tmp_path / "out", "record"))
    assert len({tuple(row) for row in table}) == 1 and all(None not in row.values() for row in table)
    assert [row["input_fields"] for row in table] == [
        {"ward": 3},
        records[1].fields,
        {"error": "line 3: cut"},
    ]


def test_doccano_rows_that_nobody_changed_are_not_labels(tmp_path, caplog):
    records = [found(f"😀 flu {n} fever", ("flu", "causes", "fever")) for n in range(4)] + [found("calm")]
    export = lines(write("doccano", records, tmp_path / "out"))
    # An export numbers everything anew.
    for number, row in enumerate(export):
        row |= {"id": number, "Comments": []}
        row["entities"] = [span | {"id": span["id"] + 50} for span in reversed(row["entities"])]
        row["relations"] = [
            one | {end: one[end] + 50 for end in ("from_id", "to_id")} for one in row["relations"]
        ]
    path = tmp_path / "export.jsonl"

    def read(reader=read_labelled):
        path.write_text("\n".join(map(json.dumps, export)))
        return [[triple.key for triple in one.triples] for one in reader(path)]

    with pytest.raises(InputError, match="Export only approved documents"):
        read()
    export[1]["relations"][0]["type"] = "brings"
    export[2] |= {"entities": [], "relations": []}
    assert read() == [[("flu", "brings", "fever")], []]
    assert "left out 3 of 5 rows" in caplog.text
    assert len(read(iter_predictions)) == 5
    for row in export:
        del row["prediction_checksum"]
    assert len(read()) == 5


def test_a_control_character_in_a_label_leaves_the_config_well_formed(tmp_path):
    record = found("a b", ("a", "to\x1b[1m\n", "b", 1, "kind\x08"))
    [task] = json.loads(write("label-studio", [record], tmp_path / "tasks.json").read_bytes())
    region, _, relation = task["predictions"][0]["result"]
    listed = {one.get("value") for one in ElementTree.parse(tmp_path / "tasks.config.xml").iter()}
    assert {*region["value"]["labels"], *relation["labels"]} <= listed
    assert read_labelled(tmp_path / "tasks.json")[0].triples == record.triples


def test_a_document_is_split_to_fit_cells_and_edges_quote_a_passage(tmp_path):
    text = "痛风" + ("😀" * 99 + "。") * 400 + "可用秋水仙碱或激素"
    record = found(text, ("痛风", "药物", "秋水仙碱"), ("秋水仙碱", "替代", "激素"), file="gout.txt")
    table = rows(write("csv", [record], tmp_path / "out.csv"))
    assert max(len(cell.encode("utf-16-le")) // 2 for row in table for cell in row.values()) <= 32_767
    assert all(text.startswith(row["text"], int(row["text_start"])) for row in table)
    assert table[0]["text"].endswith("。")
    assert facts_of(read_labelled(tmp_path / "out.csv")) == facts_of([record])
    for edge in rows(write("neo4j", [record], tmp_path / "graph") / "relationships.csv"):
        start, end = (
            int(edge[f"object_{side}:long"]) - int(edge["text_start:long"]) for side in ("start", "end")
        )
        assert len(edge["text"]) == 1000 and edge["text"][start:end] in ("秋水仙碱", "激素")
        assert edge["source"] == "gout.txt"


def test_a_graph_has_one_node_for_each_name_with_an_id_that_never_changes(tmp_path):
    records = [
        found("a b", ("a", "to", "b", 0.5, "x;y")),
        found("c abc", ("abc", "to", "b", 0.25, "z"), id=9),
    ]
    folder = write("neo4j", records, tmp_path / "graph")
    nodes = {row["name"]: row for row in rows(folder / "nodes.csv")}
    assert {name: row[":LABEL"] for name, row in nodes.items()} == {
        "a": "Entity;x_y",
        "b": "Entity;x_y;z",
        "abc": "Entity;z",
    }
    assert nodes["abc"]["id:ID"] == "nba7816bf8f01cfea414140de5dae2223"
    _, edge = rows(folder / "relationships.csv")
    assert list(edge.values())[2:] == ["to", "0.25", "9", "c abc", "0", "2", "5", "3", "4", "false"]
    assert all(
        re.fullmatch(r":(START_ID|END_ID|TYPE)|[a-z_]+(:double|:long|:boolean)?", column) for column in edge
    )
