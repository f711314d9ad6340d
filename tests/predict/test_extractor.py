import dataclasses
import random
from concurrent.futures import ThreadPoolExecutor

import pyarrow
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rgpnre_fast import Entity, Extractor, InputError, Record, Settings, evaluate, train
from rgpnre_fast.backends.search import MAX_TUPLES
from rgpnre_fast.model.config import GPLINKER
from rgpnre_fast.records import PartialRecord
from tests.support import RECORDS, fact, keys, untrained_model


@pytest.fixture(scope="module")
def extractor(memorised):
    return Extractor.from_pretrained(memorised, precision="fp32")


def scores(result):
    return {triple.key: triple.score for triple in result.triples}


def test_labelled_triples_come_back_with_their_types_and_offsets(extractor):
    results = extractor.predict([record.text for record in RECORDS])
    for record, result in zip(RECORDS, results, strict=True):
        assert {(t.key, t.subject.type, t.object.type) for t in result.triples} == {
            (t.key, t.subject.type, t.object.type) for t in record.triples
        }
    assert results[0].triples[1].object == Entity("MRI", 7, 10, "检查")
    assert results[2].triples[0].object == Entity("ＣＴ", 8, 10, "检查")


def test_empty_texts_keep_their_places(extractor):
    texts = [RECORDS[1].text, "", "  ", RECORDS[3].text]
    results = extractor.predict(texts)
    assert [result.text for result in results] == texts
    assert [len(result.triples) for result in results] == [1, 0, 0, 2]
    assert extractor.predict([]) == [] and extractor.predict([""]) == [Record("")]


def test_a_short_text_among_long_ones_gives_what_it_gives_alone(extractor):
    (alone,) = extractor.predict([RECORDS[3].text])
    among = extractor.predict(["肺炎" * 100, RECORDS[3].text, "痨病就是" * 13])[1]
    assert scores(among) == pytest.approx(scores(alone), abs=1e-5) and alone.triples


@pytest.fixture(scope="module")
def credulous():
    return Extractor(untrained_model(GPLINKER, RECORDS[1:2], max_length=12), threshold=0.0)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(text=st.text(max_size=14))
def test_every_returned_string_is_a_slice_of_the_text(credulous, text):
    (result,) = credulous.predict([text])
    assert len(keys(result)) == len(result.triples)
    for triple in result.triples:
        assert 0 < triple.score <= 1
        for entity in (triple.subject, triple.object):
            assert text[entity.start : entity.end] == entity.text == entity.text.strip() != ""


def test_untrained_heads_are_capped_and_say_so():
    extractor = Extractor(untrained_model(GPLINKER, max_length=258), threshold=0.01)
    long, short = extractor.predict(["".join(map(chr, range(0x4E00, 0x4F00))), "咳"])
    assert long.capped and len(long.triples) <= MAX_TUPLES
    assert not short.capped


def test_a_fact_is_found_once_wherever_it_lies_in_a_long_text(encoder, tmp_path):
    generator = random.Random(0)
    triple = fact("痛风", "临床表现", "关节痛")

    def buried(before, after):
        filler = ["".join(generator.choices("的一是在不了有和", k=count)) for count in (before, after)]
        return "痛风致关节痛".join(filler)

    records = [
        Record(buried(generator.randrange(16), generator.randrange(16)), (triple,)) for _ in range(500)
    ]
    settings = Settings(encoder=encoder, epochs=2, max_length=24, learning_rate=3e-3, head_learning_rate=1e-2)
    train(records, tmp_path, settings, dev=records[:100])
    places = [*((before, 60 - before) for before in range(61)), (2994, 0)]
    results = Extractor.from_pretrained(tmp_path).predict([buried(*place) for place in places])
    for (before, _), result in zip(places, results, strict=True):
        assert [(one.key, one.subject.start) for one in result.triples] == [(triple.key, before)]


def test_a_title_is_paired_with_a_fact_far_below_it(encoder, tmp_path):
    triple = fact("痛风", "药物治疗", "秋水仙碱")
    records = [Record("痛风@" + "的" * (count % 40) + "可用秋水仙碱", (triple,)) for count in range(200)]
    rates = {"learning_rate": 3e-3, "head_learning_rate": 1e-2}
    train(
        records,
        tmp_path,
        Settings(encoder=encoder, epochs=1, max_length=24, titles=True, **rates),
        dev=records[:40],
    )
    document = "痛风\n" + "的" * 2000 + "可用秋水仙碱"
    ((found,),) = (result.triples for result in Extractor.from_pretrained(tmp_path).predict([document]))
    assert (found.key, found.subject.start, found.object.start) == (triple.key, 0, 2005)
    assert not keys(Extractor.from_pretrained(tmp_path, titles=False).predict([document])[0]) & {triple.key}


def test_a_batch_that_exhausts_memory_is_halved(memorised):
    extractor = Extractor.from_pretrained(memorised)

    def scarce(batch, encode=extractor._backend._encoder):
        if len(batch.token_ids) > 30:
            raise torch.OutOfMemoryError
        return encode(batch)

    extractor._backend._encoder = scarce
    assert list(map(keys, extractor.predict([record.text for record in RECORDS]))) == list(map(keys, RECORDS))
    with pytest.raises(InputError, match="--device cpu"):
        extractor.predict(["肺" * 40])


def test_a_callers_autocast_changes_nothing(extractor):
    with torch.autocast("cpu"):
        inside = list(extractor.stream(RECORDS))
    assert inside == list(extractor.stream(RECORDS))


def test_a_subclass_of_record_keeps_its_own_fields(extractor):
    page = dataclasses.make_dataclass("Page", [("number", int, 0)], bases=(Record,), frozen=True)
    plain, numbered = extractor.stream([RECORDS[1], page(RECORDS[1].text, number=7)])
    assert (type(plain), numbered.number, keys(numbered)) == (Record, 7, keys(RECORDS[1]))


@pytest.mark.parametrize("kind", [Record, PartialRecord])
def test_a_prediction_is_not_marked_as_its_inputs_labels_were(extractor, kind):
    (result,) = extractor.stream([kind(RECORDS[1].text, labelled_by="matching")])
    assert result.labelled_by is None


def test_one_extractor_serves_several_threads(extractor):
    jobs = [[record.text] * 5 for record in RECORDS] * 3
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(extractor.predict, jobs))
    assert [keys(results[4]) for results in together] == [keys(record) for record in RECORDS] * 3


def test_bad_arguments_are_named(extractor, memorised):
    with pytest.raises(TypeError, match="list"):
        extractor.predict("肺炎")
    with pytest.raises(InputError, match="text 1 is a float"):
        extractor.predict(["肺炎", float("nan")])
    with pytest.raises(InputError, match="offset 1"):
        extractor.predict(["肺\ud83d"])
    with pytest.raises(InputError, match="text 1 is not valid Unicode at offset 1"):
        list(extractor.stream([Record("肺炎"), Record("肺\ud83d")]))
    with pytest.raises(InputError, match="between 0 and 1"):
        Extractor.from_pretrained(memorised, threshold=-2)
    with pytest.raises(InputError, match="cuda:99"):
        Extractor.from_pretrained(memorised, device="cuda:99")


def test_results_come_out_before_the_error_of_their_source(memorised):
    def source():
        yield from RECORDS * 5
        raise ConnectionError

    results = []
    with pytest.raises(ConnectionError):
        results.extend(Extractor.from_pretrained(memorised).stream(source()))
    assert [one.text for one in results] == [one.text for one in RECORDS * 5]


def test_the_wrong_kind_of_input_is_told_what_to_pass(memorised):
    extractor, columns = Extractor.from_pretrained(memorised), {"text": ["肺炎伴咳嗽"]}
    for table in (columns, pyarrow.table(columns)):
        with pytest.raises(InputError, match="pass the column"):
            extractor.predict(table)
    with pytest.raises(InputError, match="give records to `stream`"):
        extractor.predict(RECORDS)
    for items in (["肺炎伴咳嗽"], "肺炎", [columns], [Record(None)]):
        with pytest.raises(InputError, match="pass Record"):
            list(extractor.stream(items))
    with pytest.raises(InputError, match="pass Record"):
        evaluate([columns], model=extractor)
