"""Registers each op with PyTorch, with a fake and its derivatives.

`torch.compile` sees each as one opaque call, so lengths, which are tensor values, never reach its guards.
An operator takes only flat arguments. A table travels as `parts`, the tensors that it has, and `form`:
which of the six those are, then `rope` and `upper`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.library import custom_op

from . import blockwise, checks, reference
from .dispatch import backend, is_traced
from .tables import Packing, ScoreTable


def present(tensors: Iterable[Tensor | None]) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor is not None]


def form_of(table: ScoreTable) -> list[bool]:
    return [*(tensor is not None for tensor in table.tensors), table.rope, table.upper]


def _table(parts: Sequence[Tensor], form: Sequence[bool]) -> ScoreTable:
    remaining = iter(parts)
    kind = ScoreTable(parts[0], parts[1], rope=form[6], upper=form[7])
    return kind.with_tensors([next(remaining) if there else None for there in form[:6]])


def _two_tables(parts: Sequence[Tensor], form: Sequence[bool]) -> tuple[ScoreTable, ScoreTable]:
    return _table(parts, form), _table(parts[len(parts) // 2 :], form)


def _checked(packing: Sequence[Tensor]) -> Packing:
    checks.check_packing_values(checked := Packing(*packing))
    return checked


def _exactly(tensor: Tensor) -> torch.autocast:
    """Autocast would narrow the fp32 matrix products inside an op."""
    return torch.autocast(tensor.device.type, enabled=False)


def _fake_losses(parts: list[Tensor], form: list[bool], packing: list[Tensor]) -> Tensor:
    shape = packing[0].shape[0], _table(parts, form).groups
    return parts[0].new_empty(shape, dtype=reference.exact_dtype(parts[0]))


def _fake_gradients(parts: list[Tensor], *_: object) -> list[Tensor]:
    return [part.new_empty(part.shape) for part in parts]


def _save_table(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    parts, ctx.form, packing, *others = inputs
    ctx.parts = len(parts)
    ctx.save_for_backward(*parts, *packing, *others)


def _saved_table(ctx: Any) -> tuple[Any, ...]:
    saved, count = ctx.saved_tensors, ctx.parts
    return list(saved[:count]), ctx.form, list(saved[count : count + 3]), *saved[count + 3 :]


def _no_packing_gradient() -> list[None]:
    return [None] * len(Packing._fields)


# span_scores


@custom_op("rgpnre::span_scores", mutates_args=())
def span_scores(parts: list[Tensor], form: list[bool], packing: list[Tensor]) -> Tensor:
    with _exactly(parts[0]):
        return backend(parts[0]).span_scores_forward(_table(parts, form), _checked(packing)).contiguous()


@custom_op("rgpnre::span_scores_backward", mutates_args=())
def span_scores_backward(
    parts: list[Tensor], form: list[bool], packing: list[Tensor], grad: Tensor
) -> list[Tensor]:
    with _exactly(grad):
        table = _table(parts, form)
        return present(backend(parts[0]).span_scores_backward(table, Packing(*packing), grad.contiguous()))


@span_scores.register_fake
def _(parts: list[Tensor], form: list[bool], packing: list[Tensor]) -> Tensor:
    longest = torch.library.get_ctx().new_dynamic_size()
    return parts[0].new_empty(packing[0].shape[0], _table(parts, form).groups, longest, longest)


def _span_scores_gradient(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    return span_scores_backward(*_saved_table(ctx), grad), None, _no_packing_gradient()


def _span_scores_curvature(ctx: Any, direction: list[Tensor]) -> tuple[Any, ...]:
    # This op stores its table anyway, so autograd may differentiate the definition.
    parts, form, packing, grad = _saved_table(ctx)
    *parts, grad = inputs = [tensor.detach().requires_grad_() for tensor in (*parts, grad)]
    with torch.enable_grad(), _exactly(grad):
        scores = reference.span_scores(_table(parts, form), Packing(*packing))
        first = torch.autograd.grad(scores, parts, grad, create_graph=True)
        *by_parts, by_grad = torch.autograd.grad(first, inputs, direction, materialize_grads=True)
    return by_parts, None, _no_packing_gradient(), by_grad


span_scores.register_autograd(_span_scores_gradient, setup_context=_save_table)
span_scores_backward.register_autograd(_span_scores_curvature, setup_context=_save_table)
span_scores_backward.register_fake(_fake_gradients)


# sparse_multilabel_ce


@custom_op("rgpnre::multilabel_ce", mutates_args=())
def multilabel_ce(logits: Tensor, positives: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The loss, then its two terms, which only the derivatives use."""
    checks.check_positives_values(positives, logits.shape[1])
    positive, negative = backend(logits).multilabel_ce_forward(logits, positives)
    return positive + negative, positive, negative


@custom_op("rgpnre::multilabel_ce_backward", mutates_args=())
def multilabel_ce_backward(
    logits: Tensor, positives: Tensor, positive: Tensor, negative: Tensor, grad: Tensor
) -> Tensor:
    return backend(logits).multilabel_ce_backward(logits, positives, positive, negative, grad.contiguous())


@custom_op("rgpnre::multilabel_ce_double_backward", mutates_args=())
def multilabel_ce_double_backward(
    logits: Tensor, positives: Tensor, positive: Tensor, negative: Tensor, grad: Tensor, direction: Tensor
) -> tuple[Tensor, Tensor]:
    return blockwise.multilabel_ce_double_backward(logits, positives, positive, negative, grad, direction)


@multilabel_ce.register_fake
def _(logits: Tensor, positives: Tensor) -> tuple[Tensor, ...]:
    return tuple(logits.new_empty(logits.shape[0], dtype=reference.exact_dtype(logits)) for _ in range(3))


@multilabel_ce_backward.register_fake
def _(logits: Tensor, *_: Tensor) -> Tensor:
    return logits.new_empty(logits.shape)


def _save_inputs(ctx: Any, inputs: tuple[Tensor, ...], output: object) -> None:
    ctx.save_for_backward(*inputs)


def _save_inputs_and_terms(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, ...]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    ctx.save_for_backward(*inputs, *output[1:])


def _multilabel_ce_gradient(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Any, ...]:
    return multilabel_ce_backward(*ctx.saved_tensors, grad), None


def _multilabel_ce_curvature(ctx: Any, direction: Tensor) -> tuple[Any, ...]:
    by_logits, by_grad = multilabel_ce_double_backward(*ctx.saved_tensors, direction)
    return by_logits, None, None, None, by_grad


multilabel_ce.register_autograd(_multilabel_ce_gradient, setup_context=_save_inputs_and_terms)
multilabel_ce_backward.register_autograd(_multilabel_ce_curvature, setup_context=_save_inputs)


# span_loss


def run_span_loss(
    parts: list[Tensor], form: list[bool], packing: list[Tensor], gold: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The loss, then its two terms, which only the derivatives use."""
    table, texts = _table(parts, form), _checked(packing)
    checks.check_gold_values(gold, table, texts)
    with _exactly(gold):
        positive, negative = backend(parts[0]).span_loss_forward(table, texts, gold)
    return positive + negative, positive, negative


def run_span_loss_backward(
    parts: list[Tensor],
    form: list[bool],
    packing: list[Tensor],
    gold: Tensor,
    positive: Tensor,
    negative: Tensor,
    grad: Tensor,
) -> list[Tensor]:
    arguments = _table(parts, form), Packing(*packing), gold, positive, negative, grad.contiguous()
    with _exactly(grad):
        return present(backend(parts[0]).span_loss_backward(*arguments))


span_loss = custom_op("rgpnre::span_loss", run_span_loss, mutates_args=())
span_loss_backward = custom_op("rgpnre::span_loss_backward", run_span_loss_backward, mutates_args=())


@custom_op("rgpnre::span_loss_double_backward", mutates_args=())
def span_loss_double_backward(
    parts: list[Tensor],
    form: list[bool],
    packing: list[Tensor],
    gold: Tensor,
    positive: Tensor,
    negative: Tensor,
    grad: Tensor,
    direction: list[Tensor],
) -> list[Tensor]:
    """The gradient by each of `parts`, then by `grad`."""
    with _exactly(grad):
        by_parts, by_grad = blockwise.span_loss_double_backward(
            _table(parts, form), Packing(*packing), gold, positive, negative, grad, _table(direction, form)
        )
    return [*present(by_parts), by_grad]


@span_loss.register_fake
def _(parts: list[Tensor], form: list[bool], packing: list[Tensor], gold: Tensor) -> tuple[Tensor, ...]:
    return tuple(_fake_losses(parts, form, packing) for _ in range(3))


def _save_table_and_terms(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    _save_table(ctx, (*inputs, *output[1:]), output)


def _span_loss_gradient(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Any, ...]:
    return span_loss_backward(*_saved_table(ctx), grad), None, _no_packing_gradient(), None


def _span_loss_curvature(ctx: Any, direction: list[Tensor]) -> tuple[Any, ...]:
    *by_parts, by_grad = span_loss_double_backward(*_saved_table(ctx), direction)
    return by_parts, None, _no_packing_gradient(), None, None, None, by_grad


span_loss.register_autograd(_span_loss_gradient, setup_context=_save_table_and_terms)
span_loss_backward.register_autograd(_span_loss_curvature, setup_context=_save_table)
span_loss_backward.register_fake(_fake_gradients)


class EagerSpanLoss(torch.autograd.Function):
    """For use outside the compiler, where calling an operator with lists costs 0.1 ms of the host."""

    @staticmethod
    def forward(ctx: Any, form: list[bool], packing: list[Tensor], gold: Tensor, *parts: Tensor) -> Tensor:
        loss, *terms = run_span_loss(list(parts), form, packing, gold)
        _save_table(ctx, (parts, form, packing, gold, *terms), loss)
        return loss

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        # Only the operator has a second derivative.
        run = span_loss_backward if torch.is_grad_enabled() or is_traced() else run_span_loss_backward
        return None, None, None, *run(*_saved_table(ctx), *grads)


# span_consistency, whose `parts` are the first table's and then the second's


@custom_op("rgpnre::span_consistency", mutates_args=())
def span_consistency(parts: list[Tensor], form: list[bool], packing: list[Tensor]) -> Tensor:
    with _exactly(parts[0]):
        return backend(parts[0]).span_consistency_forward(*_two_tables(parts, form), _checked(packing))


@custom_op("rgpnre::span_consistency_backward", mutates_args=())
def span_consistency_backward(
    parts: list[Tensor], form: list[bool], packing: list[Tensor], grad: Tensor
) -> list[Tensor]:
    arguments = *_two_tables(parts, form), Packing(*packing), grad.contiguous()
    with _exactly(grad):
        first, second = backend(parts[0]).span_consistency_backward(*arguments)
    return present((*first, *second))


def _span_consistency_gradient(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    return span_consistency_backward(*_saved_table(ctx), grad), None, _no_packing_gradient()


span_consistency.register_autograd(_span_consistency_gradient, setup_context=_save_table)
span_consistency.register_fake(_fake_losses)
span_consistency_backward.register_fake(_fake_gradients)


# span_hits


def run_span_hits(
    parts: list[Tensor], form: list[bool], packing: list[Tensor], threshold: float, limit: int
) -> tuple[Tensor, Tensor, Tensor]:
    with torch.no_grad(), _exactly(parts[0]):
        cells, scores, capped = backend(parts[0]).span_hits(
            _table(parts, form), _checked(packing), threshold, limit
        )
    return cells, scores, capped


span_hits = custom_op("rgpnre::span_hits", run_span_hits, mutates_args=())


@span_hits.register_fake
def _(parts: list[Tensor], form: list[bool], packing: list[Tensor], *_: object) -> tuple[Tensor, ...]:
    hits, new = torch.library.get_ctx().new_dynamic_size(), parts[0].new_empty
    return (
        new(hits, 4, dtype=torch.int32),
        new(hits, dtype=torch.float32),
        new(packing[0].shape, dtype=torch.bool),
    )
