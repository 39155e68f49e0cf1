"""Kinds that Presidio finds with a language model, such as names and places."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

from guardrails.extras import require
from guardrails.sensitive.kinds import Kind, KindError

ENTITIES = {"name": "PERSON", "address": "LOCATION"}
# spaCy refuses texts of over a million characters, and needs about a gigabyte for every 100,000.
_PIECE = 20_000
_OVERLAP = 200


def presidio_kinds(
    entities: Mapping[str, str] = ENTITIES,
    *,
    model: str = "en_core_web_lg",
    analyzer: Any = None,
    language: str = "en",
    min_score: float = 0.5,
) -> list[Kind]:
    """A kind for each entry of `entities`, which maps the name of a kind to one of Presidio's entity types.

    `model` is an installed spaCy model, or its folder. Pass a `presidio_analyzer.AnalyzerEngine` as `analyzer` to use
    other models or recognisers instead.
    """
    analyzer = analyzer or _analyzer(model, language)
    supported = sorted(analyzer.get_supported_entities(language))
    for entity in entities.values():
        if entity not in supported:
            raise KindError(f"Presidio has no entity type `{entity}`; it has {', '.join(supported)}")

    # All the kinds, a rule's condition, its rewrite and the log each ask about the same text.
    @lru_cache(maxsize=256)
    def analyze(piece: str) -> list[Any]:
        text = piece.encode(errors="replace").decode()
        return list(analyzer.analyze(text, language, entities=[*entities.values()], score_threshold=min_score))

    def find(entity: str, text: str) -> list[tuple[int, int]]:
        return [
            (offset + result.start, offset + result.end)
            for offset in range(0, len(text), _PIECE)
            for result in analyze(text[offset : offset + _PIECE + _OVERLAP])
            if result.entity_type == entity
        ]

    return [Kind(name, partial(find, entity)) for name, entity in entities.items()]


def _analyzer(model: str, language: str) -> Any:
    presidio = require("presidio_analyzer", extra="presidio")
    engine = presidio.nlp_engine.SpacyNlpEngine(models=[{"lang_code": language, "model_name": model}])
    try:
        # Loaded here, because Presidio would download a missing model without asking.
        engine.nlp = {language: require("spacy", extra="presidio").load(model)}
    except OSError:
        raise KindError(f"the spaCy model `{model}` is not installed; run `python -m spacy download {model}`") from None
    return presidio.AnalyzerEngine(nlp_engine=engine, supported_languages=[language])
