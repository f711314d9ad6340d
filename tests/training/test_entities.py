import json
import statistics
from dataclasses import replace

import pytest
import torch

from rgpnre_fast import (
    Entity,
    Extractor,
    InputError,
    Record,
    Settings,
    Triple,
    distill,
    evaluate,
    read_labelled,
    train,
)
from rgpnre_fast.model.config import GPLINKER, SHARED
from rgpnre_fast.model.storage import load_model
from rgpnre_fast.schema import Relation
from rgpnre_fast.training.transfer import extend_model
from rgpnre_fast.training.validation import Validator
from tests.support import CPU, RECORDS, untrained_model, write_records


def labelled(disease, symptom, doctor):
    text = f"{doctor}说{disease}伴{symptom}。"
    entities = tuple(
        Entity(name, text.index(name), text.index(name) + len(name), type_)
        for name, type_ in ((doctor, "人"), (disease, "疾病"), (symptom, "症状"))
    )
    return Record(text, (Triple(entities[1], "临床表现", entities[2]),), entities=entities)


LABELLED = [
    labelled("肺炎", "咳嗽", "张三"),
    labelled("胃溃疡", "腹痛", "李四"),
    labelled("痛风", "关节肿", "王小五"),
    labelled("贫血", "头晕", "赵六"),
]
TRIPLES_ALONE = [replace(one, entities=None) for one in LABELLED]


def settings(encoder=None, **changes):
    return Settings(encoder=encoder, epochs=10, learning_rate=3e-3, head_learning_rate=1e-2, **changes)


@pytest.fixture(scope="module")
def model(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("entities")
    assert train(LABELLED * 12, folder, settings(encoder), dev=LABELLED).best.entity_f1 == 1
    return folder


def test_entities_in_no_triple_are_learned_and_reported_only_on_request(model):
    extractor, texts = Extractor.from_pretrained(model), [one.text for one in LABELLED]
    plain, results = extractor.predict(texts), extractor.predict(texts, entities=True)
    assert [one.entities for one in results] == [one.entities for one in LABELLED]
    assert all(extractor.entity_threshold < each.score < 1 for one in results for each in one.entities)
    assert [replace(one, entities=None) for one in results] == plain
    assert [one.entities for one in extractor.stream(LABELLED)] == [None] * 4


def test_the_papers_heads_learn_types_beside_their_roles(encoder, tmp_path):
    train(LABELLED * 12, tmp_path, settings(encoder, recipe="gplinker"), dev=LABELLED)
    scores = evaluate(LABELLED, model=tmp_path, strict=True)
    assert scores.f1 == scores.entities.f1 == 1


def test_a_documents_entities_point_into_it(model):
    document = "\n\n".join(one.text for one in LABELLED * 2)
    (result,) = Extractor.from_pretrained(model, entities=True).predict([document])
    assert [(document[one.start : one.end], one.type) for one in result.entities] == [
        (each.text, each.type) for one in LABELLED * 2 for each in one.entities
    ]


def test_the_commands_write_and_score_entities(cli, model, tmp_path):
    gold, output = write_records(tmp_path / "gold.jsonl", LABELLED), tmp_path / "found.jsonl"
    assert cli("predict", "--model", model, gold, "--entities", "--output", output)[0] == 0
    first = json.loads(output.read_text(encoding="utf-8").splitlines()[0])["entities"][0]
    assert first | {"score": 1} == {"text": "张三", "start": 0, "end": 2, "type": "人", "score": 1}
    report = tmp_path / "report.html"
    status, printed, _ = cli(
        "evaluate", gold, "--predictions", output, "--strict", "--json", "--report", report
    )
    assert status == 0 and json.loads(printed)["entities"] == {
        "precision": 1,
        "recall": 1,
        "f1": 1,
        "texts": 4,
    }
    status, _, message = cli("predict", "--model", model, gold, "--entities", "--format", "cblue")
    assert status == 1 and "entities" in message


def test_a_model_of_triples_alone_reports_their_ends(memorised):
    results = Extractor.from_pretrained(memorised).stream(RECORDS, entities=True)
    for result in results:
        ends = {end for triple in result.triples for end in (triple.subject, triple.object)}
        assert ends <= set(result.entities) and bool(ends) == bool(result.triples)


def test_a_model_of_triples_alone_reports_entities_by_the_threshold_that_is_given(memorised):
    extractor = Extractor.from_pretrained(memorised, entities=True)
    scores = sorted(each.score for one in extractor.stream(RECORDS) for each in one.entities)
    middle = statistics.median(scores)
    kept = sorted(each.score for one in extractor.stream(RECORDS, threshold=middle) for each in one.entities)
    assert kept == pytest.approx([score for score in scores if score > middle])


def test_labelling_one_type_hides_no_other(memorised):
    old = load_model(memorised)
    options = {"max_length": old.config.max_length, "gate": False, "titles": False}
    new = extend_model(old, old.config.schema, entity_types=["疾病"], **options)
    before, after = (list(Extractor(one).stream(RECORDS, entities=True)) for one in (old, new))
    assert after == before and len({each.type for one in after for each in one.entities}) > 1


@pytest.mark.parametrize("with_entities", [0, 1])
def test_continuing_on_triples_alone_keeps_the_entities(model, tmp_path, with_entities):
    data = LABELLED[:with_entities] + TRIPLES_ALONE[with_entities:]
    train(data * 12, tmp_path, settings(), dev=TRIPLES_ALONE, start_from=model)
    assert evaluate(LABELLED, model=tmp_path, strict=True).entities.f1 == 1


def test_a_student_of_triples_alone_keeps_its_teachers_entities(model, tmp_path):
    distill(model, TRIPLES_ALONE * 12, tmp_path, settings(), dev=TRIPLES_ALONE)
    results = list(Extractor.from_pretrained(tmp_path).stream(LABELLED, entities=True))
    assert [one.entities for one in results] == [one.entities for one in LABELLED]
    assert all(each.score > 0.95 for one in results for each in one.entities)


def test_distilling_warns_of_a_type_that_the_teacher_lacks(model, tmp_path, caplog):
    dated = [replace(one, entities=(*one.entities, Entity("说", type="词"))) for one in LABELLED]
    distill(model, dated, tmp_path, Settings(epochs=1), dev=LABELLED)
    assert "entities of the type '词'" in caplog.text


def test_types_that_the_dev_texts_lack_do_not_count_against_the_threshold(model):
    people, loaded = [replace(one, entities=one.entities[:1]) for one in LABELLED], load_model(model)
    assert Validator(people, CPU).tune(loaded).entities.f1 == 1


@pytest.mark.parametrize("output_format", ["doccano", "label-studio"])
@pytest.mark.parametrize("command", [["predict"], ["select", "--count", 4]])
def test_tasks_to_correct_have_every_entity(cli, model, tmp_path, command, output_format):
    texts, tasks = tmp_path / "texts.txt", tmp_path / "tasks.json"
    texts.write_text("\n".join(one.text for one in LABELLED), "utf-8")
    assert cli(*command, texts, "--model", model, "--format", output_format, "--output", tasks)[0] == 0
    assert {one.text: one.entities for one in read_labelled(tasks)} == {
        one.text: one.entities for one in LABELLED
    }


def test_a_run_is_not_resumed_with_other_entities(model, encoder):
    changed = [replace(one, entities=one.entities[1:]) for one in LABELLED]
    with pytest.raises(InputError, match=r"entities .* have changed"):
        train(changed * 12, model, settings(encoder), dev=LABELLED, resume=True)


@pytest.mark.parametrize("head", [SHARED, GPLINKER])
def test_a_types_weights_follow_its_group_when_the_schema_grows(head):
    options = {"max_length": 64, "gate": False, "titles": False}
    start = untrained_model(head)
    old = extend_model(start, start.config.schema, entity_types=["人"], **options)
    new = extend_model(old, (*old.config.schema, Relation("新", "新", None)), entity_types=["地"], **options)
    hidden = torch.randn(5, 32)
    before, after = old.heads.entity(hidden), new.heads.entity(hidden)
    name = "row_bias" if head.shared else "query"
    for group, index in old.groups.entities.items():
        torch.testing.assert_close(
            getattr(after, name)[:, new.groups.entities[group]], getattr(before, name)[:, index]
        )
