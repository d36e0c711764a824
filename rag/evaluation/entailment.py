"""Whether posts entail a sentence, by an NLI model that has no part in writing summaries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rag.analysis.sentences import split
from rag.core.document import Document, parse_markdown
from rag.errors import RagError, first_line
from rag.llm.model_folder import hub_model_folder

NLI_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
_REVISION = "a150876415327c80daeff35ca6f68f5ed8cf5c24"
_ENTAILED = 0.5
_BATCH, _MAX_TOKENS = 4, 256


@dataclass(frozen=True, slots=True)
class Support:
    """A stretch of a post that entails the sentence, or else the one that comes closest."""

    probability: float
    window: str

    @property
    def entailed(self) -> bool:
        return self.probability > _ENTAILED


class Judge:
    def __init__(self) -> None:
        remedy = "Check the network and HF_ENDPOINT, and try again."
        folder = hub_model_folder(NLI_MODEL, _REVISION, if_unreachable=remedy, if_unusable=remedy)
        from rag.embedding.torch_libraries import silence_transformers, transformers

        silence_transformers()
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
            self._model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
        except Exception as error:  # Each file format has exceptions of its own.
            raise RagError(
                f"Cannot load the judge: {first_line(error)}. Delete {folder} and retry."
            ) from error

    def support(self, sentence: str, posts: Sequence[str]) -> Support:
        said = set(sentence.lower().split())

        def jaccard(window: str) -> float:
            held = set(window.lower().split())
            return len(said & held) / len(said | held)

        # Given a scrap such as "Hello!", the model guesses from the sentence alone.
        fewest = len(sentence.split()) / 2
        found = dict.fromkeys(
            window for post in posts for window in _windows(post) if len(window.split()) >= fewest
        )
        # The order only saves time: every window is read before a sentence fails.
        windows, best = sorted(found, key=jaccard, reverse=True), Support(0.0, "")
        for start in range(0, len(windows), _BATCH):
            batch = windows[start : start + _BATCH]
            supports = map(Support, self._probabilities(batch, sentence), batch)
            best = max(best, *supports, key=lambda support: support.probability)
            if best.entailed:
                break
        return best

    def _probabilities(self, premises: list[str], hypothesis: str) -> list[float]:
        from rag.embedding.torch_libraries import torch

        pairs = self._tokenizer(
            premises,
            [hypothesis] * len(premises),
            padding=True,
            truncation=True,
            max_length=_MAX_TOKENS,
            return_tensors="pt",
        )
        with torch.inference_mode():
            chances = self._model(**pairs).logits.softmax(dim=1)
        return list(chances[:, self._model.config.label2id["entailment"]].tolist())


def _windows(post: str) -> Iterator[str]:
    """Each sentence or code block alone, then overlapping runs of three."""
    units: list[str] = []
    for block in parse_markdown(post).blocks:
        units += [block.text] if block.kind == "code" else split(Document((block,)).prose())
    yield from filter(str.strip, units)
    for start in range(0, len(units) - 1, 2):
        yield " ".join(units[start : start + 3])
