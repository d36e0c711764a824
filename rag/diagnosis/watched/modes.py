"""Readers for dropout and BatchNorm in the wrong mode."""

import ast
import re

from rag.core.source import callee, variables_in
from rag.diagnosis.watched.seen import FindingReader, Reading, Seen, SeenPlace
from rag.results import Edit

_EVALUATES = re.compile(r"(?<![a-z])(val|valid\w*|test\w*|eval\w*|holdout|held\w*)(?![a-z])")
# Training computes some of these too, at every step.
_SCORES = re.compile(
    r"(?<![a-z])(acc|accuracy|correct|hits|predict\w*|infer\w*|metric\w*|argmax)(?![a-z])"
)
# Training mode without gradients is right for all of these.
_DELIBERATE = re.compile(
    r"(?<![a-z])(mc|std|var|bn|ema|act|action)(?![a-z])|monte|uncertain|(?<!nn\.)dropout|pseudo"
    r"|teacher|calibr|adapt|train_?acc|ensembl|running_mean|rollout|next_"
)


def _words(seen: Seen, below: int) -> str:
    """The loop's header and the next statement often hold the only telling name."""
    places = list(seen.places())[:2]
    lines = [f"{getattr(at.scope, 'name', '')} {at.source.line(at.line)}" for at in places]
    for at in places[:1]:
        first, last = (
            getattr(at.scope, "lineno", 1),
            getattr(at.scope, "end_lineno", at.line + below),
        )
        lines += at.source.lines[max(first - 1, at.line - 3) : min(last, at.line + below)]
    return " ".join(lines).lower()


def _model(at: SeenPlace | None) -> str | None:
    match at and at.node:
        case ast.Call(func=ast.Name() | ast.Attribute() as model) if at:
            return at.source.code(model).removesuffix(".forward")
    return None


def _train_again(seen: Seen) -> Edit | None:
    """Before the loop over the batches, unless the evaluation is inside that loop too."""
    at = seen.place("call")
    if not (at and at.statement and (model := _model(at))):
        return None
    is_outside = at.loops and not any(at.loops[0] in each.loops for each in seen.places())
    return at.source.insert(at.loops[0] if is_outside else at.statement, f"{model}.train()")


def _is_sampling(at: SeenPlace) -> bool:
    """Whether it is simply repeated, which only pays if dropout makes the results differ."""
    for each in at.around():
        match each:
            case ast.For(target=target, iter=over, body=body):
                used = variables_in(*body)
                return callee(over) == "range" and not variables_in(target) & used
            case (
                ast.ListComp(elt=item, generators=[loop])
                | ast.GeneratorExp(elt=item, generators=[loop])
            ):
                return not variables_in(loop.target) & variables_in(item)
    return False


def _evaluated_in_training_mode(seen: Seen) -> Reading | None:
    at, trained, words = seen.place(), seen.place("call"), _words(seen, below=2)
    if not (at and at.statement) or _DELIBERATE.search(words):
        return None
    if not (_EVALUATES.search(words) or (seen.record["is_late"] and _SCORES.search(words))):
        return None
    if seen.record["repeats"] > 1 and any(map(_is_sampling, list(seen.places())[:2])):
        return None
    # Beside the training call, it is evaluation only if it has data of its own.
    if trained and at.loops and at.loops[0] in trained.loops[:1]:
        is_searched = seen.record["has_gradients"] and "autograd.grad" in ast.unparse(at.scope)
        if is_searched or not _EVALUATES.search(at.source.line(at.line).lower()):
            return None
    if not ((model := _model(at)) and seen.record["is_whole"]):
        return Reading()
    shared = trained.around() if trained else []
    blocks = (each for each in at.around() if isinstance(each, ast.With | ast.For))
    first = [each for each in blocks if each not in shared and not _is_over_epochs(each)]
    edits = [at.source.insert(first[-1] if first else at.statement, f"{model}.eval()")]
    is_repeated = any(loop not in first for each in seen.places() for loop in each.loops)
    return Reading([*edits, _train_again(seen)] if is_repeated and trained else edits)


def _is_over_epochs(block: ast.stmt) -> bool:
    return isinstance(block, ast.For) and "epoch" in ast.unparse(block.target)


def _trained_in_eval_mode(seen: Seen) -> Reading | None:
    """Some models are kept in eval mode throughout, as a policy often is."""
    names = _words(seen, below=4).replace(".eval()", "")
    is_plain = seen.record["was_training"] and not seen.record["has_gradients"]
    is_meant = not (is_plain or _EVALUATES.search(names) or _SCORES.search(names))
    return None if is_meant else Reading([_train_again(seen)] if seen.record["is_whole"] else ())


def _functional_dropout(seen: Seen) -> Reading | None:
    for method in seen.places():
        function = method.scope
        if not isinstance(function, ast.FunctionDef) or "training" in ast.unparse(function):
            continue
        for call in ast.walk(function):
            match call:
                case ast.Call(func=ast.Attribute(value=owner, attr=name), args=[_] | [_, _]) if (
                    name.startswith("dropout") and ast.unparse(owner).endswith(("F", "functional"))
                ):
                    edit = method.source.set_keyword(call, "training", "self.training")
                    return Reading([edit], method.at(call))
    return None


READERS: dict[str, FindingReader] = {
    "evaluated-in-training-mode": _evaluated_in_training_mode,
    "trained-in-eval-mode": _trained_in_eval_mode,
    "functional-dropout": _functional_dropout,
}
