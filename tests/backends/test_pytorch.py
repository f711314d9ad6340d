import dataclasses
import math
import random
import tempfile
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from rgpnre_fast import Extractor
from rgpnre_fast.backends import cuda_graphs, pytorch, search
from rgpnre_fast.model.config import GPLINKER, RGPNRE, SHARED, HeadConfig, ModelConfig
from rgpnre_fast.model.encoder import load_pretrained
from rgpnre_fast.model.network import Model
from rgpnre_fast.schema import schema_of
from rgpnre_fast.text.batches import token_batch
from rgpnre_kernels import Packing, reference
from tests.backends.imitation import Graph, imitate_cuda
from tests.support import CPU, RECORDS
from tools.dense_baseline import DenseBaseline
from tools.offline import random_encoder

HEADS = {
    "shared": SHARED,
    "gplinker": GPLINKER,
    "rgpnre": dataclasses.replace(RGPNRE, gate=True),
    "efficient": HeadConfig(bias="query_key", link_rope=False, by_type=False, width=6),
}
on_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def talkative(head=SHARED, seed=0, max_length=10):
    """An untrained model that finds triples. It needs no network, as `tools.gpu_check` runs these tests."""
    with tempfile.TemporaryDirectory() as folder:
        encoder, tokenizer = load_pretrained(random_encoder(Path(folder), layers=2, width=64))
    model = Model(ModelConfig(schema_of(RECORDS), head, max_length), encoder, tokenizer).eval()
    torch.manual_seed(seed)
    for name, weight in model.heads.named_parameters():
        torch.nn.init.normal_(weight, std=0.05 if "_bias" in name else 0.17)
    if head.gate:
        model.heads.gate.bias.data += 2
    return model


def random_texts(count, seed=0):
    generator = random.Random(seed)
    return [
        "".join(generator.choices("肺炎咳嗽发热CT 12，😀", k=generator.randrange(30))) for _ in range(count)
    ]


def random_batch(model, lengths):
    return token_batch(
        np.random.default_rng(0).integers(5, 200, sum(lengths)), np.array(lengths), model.windower
    )


def scores(result):
    return {triple.key: triple.score for triple in result.triples}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=on_cuda)])
@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("seed", range(3))
def test_prediction_equals_the_dense_baseline(head, seed, device, monkeypatch):
    # On a GPU, seed 0 goes back for the links' projections, and seed 1 is searched by a worker.
    monkeypatch.setattr(pytorch, "_MOST_COLUMNS", seed * 2048)
    monkeypatch.setattr(pytorch, "MOST_TOKENS", 0 if seed == 1 else 4096)
    model, texts = talkative(HEADS[head], seed, max_length=(10, 10, 24)[seed]), random_texts(8, seed)
    model.config = dataclasses.replace(model.config, scoring="weakest" if seed else "product")
    threshold = 0.9 if seed == 2 else 0.6
    dense = DenseBaseline(model).predict(texts, batch_size=3, threshold=threshold)
    lazy = Extractor(model, device=device, precision="fp32", threshold=threshold).predict(texts)
    assert any(result.triples for result in dense)
    for ours, theirs in zip(lazy, dense, strict=True):
        assert not ours.capped
        assert scores(ours) == pytest.approx(scores(theirs), abs=1e-4)


@torch.no_grad()
def test_past_its_limit_a_window_keeps_its_best_entities(monkeypatch):
    monkeypatch.setattr(search, "MAX_ENTITIES", 9)
    model, lengths = talkative(GPLINKER, max_length=50), np.array([40, 1, 17])
    hidden = torch.randn(58, 64)
    tuples, _, capped, *_ = pytorch.TorchBackend(model, CPU, "fp32").search(hidden, lengths, -np.inf)
    best = reference.span_hits(
        model.heads.entity(hidden), Packing.from_lengths(lengths), threshold=-np.inf, limit=9
    )
    subjects = {(text, start, end) for text, group, start, end in best.cells.tolist() if group == 0}
    assert set(map(tuple, tuples[:, :3].tolist())) == subjects
    assert capped.tolist() == [True, False, True]


class HostCopies(TorchDispatchMode):
    """Counts the copies from the meta device, on which every other way to read a value raises."""

    count = 0

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        is_copy = operator.overloadpacket in (torch.ops.aten.to, torch.ops.aten._to_copy)
        if is_copy and not arguments[0].is_cpu and CPU in (*arguments[1:], *(options or {}).values()):
            self.count += 1
            if arguments[0].is_meta:
                return torch.ones(arguments[0].shape)
        return operator(*arguments, **(options or {}))


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=on_cuda)])
def test_a_batch_takes_one_copy_from_the_device(device, monkeypatch):
    monkeypatch.setattr(pytorch, "choose_device", torch.device)
    model = talkative()
    backend = pytorch.torch_backend(model, device, "fp32")
    with HostCopies() as copies:
        tuples, *_ = backend.submit(random_batch(model, [3, 8, 5]), 0)()
    assert copies.count == 1 and len(tuples)


@pytest.fixture
def on_gpu(monkeypatch):
    """Makes a model's extractor on a GPU, or else on a CPU that stands in for one."""
    if not torch.cuda.is_available():
        imitate_cuda(monkeypatch)
    return lambda model: Extractor(model, precision="bf16", threshold=0.6)


@torch.inference_mode()
def test_graphs_give_the_eager_states(on_gpu):
    model = talkative(max_length=200)
    backend = on_gpu(model)._backend
    lengths = [9], [40, 2], [198, 1, 40], [100, 150, 150], [3] * 6
    batches = [random_batch(model, some) for some in lengths]
    for batch in batches * 2:
        backend.submit(batch, 50)()
    for batch in batches:
        replayed, eager = backend._graphs.run(batch), backend._encode(batch)
        assert (replayed - eager).norm() < 0.02 * eager.norm()
    assert set(backend._graphs._graphs) == {64, 256, 512}
    assert backend._graphs.run(random_batch(model, [1] * 9)) is None


@on_cuda
def test_submitting_never_waits_for_the_gpu(on_gpu):
    model = talkative(max_length=200)
    backend, batches = on_gpu(model)._backend, [random_batch(model, some) for some in ([9], [100] * 60)]
    for batch in batches * 2:
        backend.submit(batch, 50)()
    torch.cuda.set_sync_debug_mode("error")
    try:
        waiting = [backend.submit(batch, 50) for batch in batches]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert [len(wait()[2]) for wait in waiting] == [1, 60]


def test_a_graph_that_differs_from_the_eager_result_is_dropped(on_gpu, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "padded_inputs", lambda batch, size: np.zeros((4, size), np.int64))
    extractor = on_gpu(talkative())
    first, *later = (extractor.predict(["肺炎咳嗽发热CT 12，咳嗽"]) for _ in range(4))
    assert later == [first] * 3 and first[0].triples
    assert not extractor._backend._graphs._graphs


def test_a_failed_capture_leaves_the_programs_generator_usable(monkeypatch):
    def fail(graph):
        graph.__exit__(None, None, None)
        raise RuntimeError

    imitate_cuda(monkeypatch)
    monkeypatch.setattr(Graph, "capture_end", fail)
    extractor = Extractor(talkative(), device="cpu", precision="bf16", threshold=0.6)
    first, *later = (extractor.predict(["肺炎咳嗽发热CT 12，咳嗽"]) for _ in range(3))
    assert later == [first] * 2 and not extractor._backend._graphs._usable
    assert not torch.cuda.default_generators[None].state["capturing"]


@pytest.mark.parametrize("mode", ["inference", "autocast", "default device"])
def test_the_callers_modes_do_not_reach_the_graphs(on_gpu, monkeypatch, mode):
    monkeypatch.setattr(pytorch, "_MOST_COLUMNS", 0)
    extractor, texts = on_gpu(talkative()), ["肺炎咳嗽发热CT 12，咳嗽"]
    with {
        "inference": torch.inference_mode,
        "autocast": lambda: torch.autocast(extractor._backend._device.type),
        "default device": lambda: torch.device("meta"),
    }[mode]():
        *_, inside = (extractor.predict(texts) for _ in range(3))
    assert extractor.predict(texts) == inside and inside[0].triples
    assert extractor._backend._graphs._graphs


@pytest.mark.parametrize("most_tokens", [0, 4096])
def test_a_batch_whose_links_exhaust_memory_is_halved_and_its_parts_are_not_kept(
    on_gpu, monkeypatch, most_tokens
):
    monkeypatch.setattr(pytorch, "MOST_TOKENS", most_tokens)
    extractor, texts, held = on_gpu(talkative()), random_texts(12), []
    backend = extractor._backend
    backend._graphs._usable = False
    alone = [extractor.predict([text])[0] for text in texts]

    def scarce(values, hidden, lengths, threshold, search=backend._search):
        if len(lengths) > 3:
            raise torch.OutOfMemoryError
        held.append(weakref.ref(hidden))
        assert sum(one() is not None for one in held) <= 2
        return search(values, hidden, lengths, threshold)

    backend._search = scarce
    halved = extractor.predict(texts)
    assert [one.text for one in halved] == texts and len(held) > 4
    for ours, theirs in zip(halved, alone, strict=True):
        sure = {key for key, score in scores(theirs).items() if score > 0.7}
        assert sure <= set(scores(ours))
    assert any(one.triples for one in halved)


def test_threads_share_the_graphs(on_gpu):
    extractor, jobs = on_gpu(talkative()), [[text] for text in random_texts(20)]
    for job in jobs * 2:
        extractor.predict(job)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(extractor.predict, jobs)) == list(map(extractor.predict, jobs))


def test_workers_and_reading_ahead_keep_the_results_in_order(on_gpu, monkeypatch):
    extractor, texts = on_gpu(talkative()), random_texts(60)
    extractor._backend._graphs._usable, extractor._batch_tokens = False, 1
    alone = [extractor.predict([text])[0] for text in texts]
    monkeypatch.setattr(pytorch, "MOST_TOKENS", 6)
    extractor.device = "cuda"
    assert extractor.predict(texts) == alone and any(one.triples for one in alone)


@pytest.mark.parametrize("threshold", [0.1, 0.5])
def test_a_gate_has_to_pass_the_threshold_as_a_link_does(threshold):
    model, texts = talkative(HEADS["rgpnre"]), random_texts(4)
    model.heads.gate.weight.data.zero_()
    model.heads.gate.bias.data.fill_(math.log(0.3 / 0.7))
    results = Extractor(model, precision="fp32").predict(texts, threshold=threshold)
    scores = [triple.score for result in results for triple in result.triples]
    assert max(scores, default=None) == (pytest.approx(0.3) if threshold < 0.3 else None)
