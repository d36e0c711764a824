"""Which library's class an error is about, when it prints only the bare name."""

import re
from collections.abc import Iterator

from rag.diagnosis.api.context import Context
from rag.environment.api_changes import (
    Replacement,
    libraries_defining,
    replacements,
    table,
)

# The tables leave out the classes of single models, whose names show what they derive from.
_FAMILIES = (
    (r"\wTokenizer(Fast)?$|^TokenizersBackend$", "transformers", "PreTrainedTokenizerBase"),
    (r"\wConfig$", "transformers", "PretrainedConfig"),
    (r"\w(ForCausalLM|ForConditionalGeneration|LMHeadModel)$", "transformers", "PreTrainedModel"),
    (r"\wTrainingArguments$", "transformers", "TrainingArguments"),
    (r"\wTrainer$", "transformers", "Trainer"),
    (r"\wPipeline$", "diffusers", "DiffusionPipeline"),
)
# A library, and a class, function or "Class.method" in it.
ApiPath = tuple[str, str]


def classes_named(name: str, context: Context) -> Iterator[ApiPath]:
    """The library classes that a class of this name may be, or derive from."""
    own = context.defines(name)
    known = [
        (library, one)
        for one in (context.bases(name) if own else [name])
        for library in likely_libraries(one, context)
    ]
    yield from known
    for library, one in known:
        for base in table(library).foreign_bases(one):
            yield from ((other, base) for other in libraries_defining(base) if other != library)
    if not own and not known:
        yield from [(lib, base) for shape, lib, base in _FAMILIES if re.search(shape, name)][:1]


def likely_libraries(name: str, context: Context) -> list[str]:
    """The libraries with something of this name, the likeliest first."""
    libraries = libraries_defining(name)
    named = [library for library in libraries if context.names(library, name)]
    return named or sorted(libraries, key=context.closeness, reverse=True)


def is_theirs(library: str, path: str, context: Context) -> bool:
    """Many programs have a `Trainer` or a `load` of their own; few have an `SFTTrainer`."""
    name = path.partition(".")[0]
    distinctive = re.search(r"[a-z]_[a-z]|[A-Z].*[A-Z\d]|^Tensor$|^ndarray$|^Accelerator$", name)
    return bool(distinctive) or context.names(library, name) or context.closeness(library) == 2


def kept_for(library: str, keys: list[str]) -> Replacement | None:
    kept = replacements()[library]
    return next((kept[key] for key in keys if key in kept), None)
