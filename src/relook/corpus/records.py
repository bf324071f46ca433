"""The canonical form of a labelled text, whatever file it came from."""

from collections.abc import Sequence

from relook.document import Document, Entity, Relation


def tidy_document(
    text: str, spans: Sequence[tuple[int, int, str]], relations: Sequence[Relation] = ()
) -> Document:
    """Entities trimmed of edge whitespace, sorted and unique; relations renumbered to match."""
    trimmed = [_trimmed(text, *span) for span in spans]
    entities = sorted(set(trimmed))
    place = {entity: number for number, entity in enumerate(entities)}
    links = {Relation(place[trimmed[r.head]], place[trimmed[r.tail]], r.label) for r in relations}
    return Document(text, entities, sorted(links))


def _trimmed(text: str, start: int, end: int, label: str) -> Entity:
    mention = text[start:end]
    start += len(mention) - len(mention.lstrip())
    return Entity(start, start + len(mention.strip()), label, mention.strip())
