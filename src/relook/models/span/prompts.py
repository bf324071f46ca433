"""Prompts, and the encoder passes that put them before a text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relook.errors import RelookError
from relook.models.rows import ID, PRESENT, TYPE, Framing, Row
from relook.models.schema import Schema
from relook.settings import SpanSettings
from relook.tokenization import Splitter

# A subject is known by its marks in the text. Its prompt only repeats how it starts.
SUBJECT_PIECES = 8


class Lead(NamedTuple):
    """What precedes the text in one pass: its pieces, and the number and place of each prompt."""

    ids: list[int]
    prompts: list[int]
    places: list[int]


@dataclass(slots=True)
class PromptedRow(Row):
    """A row that is read once after each lead. `subject` holds its first and last token."""

    leads: list[Lead]
    subject: tuple[int, int] | None = None

    def __len__(self) -> int:
        return sum(len(lead.ids) + len(self.pieces) for lead in self.leads)

    @property
    def prompt_count(self) -> int:
        return sum(len(lead.prompts) for lead in self.leads)


class Prompts:
    """Numbered with the entity labels first, then the relations, then any prompt for subjects."""

    def __init__(
        self, schema: Schema, settings: SpanSettings, splitter: Splitter, framing: Framing
    ) -> None:
        self._framing = framing
        self._divider = splitter.spell(",")
        self._pieces = []
        most = framing.room(0) // 4
        for label in [*schema.labels, *schema.relations]:
            wording = settings.prompts.get(label) or re.sub(r"(?<=\w)[_.-](?=\w)", " ", label)
            pieces = [*splitter.spell(wording), *self._divider]
            if len(pieces) > most:
                raise RelookError(
                    f"the prompt for {label!r} has {len(pieces)} pieces, and this encoder has room "
                    f"for {most}. Give it a shorter one in span.prompts."
                )
            self._pieces.append(pieces)
        self._most = most if settings.ask == "together" else 0
        self.screens = bool(settings.subject_floor and schema.relations)
        first_stage = list(range(len(schema.labels)))
        if self.screens:  # It needs no words: its embedding says what it asks.
            first_stage.append(len(self._pieces))
            self._pieces.append(list(self._divider))
        self.for_entities = self.leads(first_stage)
        longest = min(sum(map(len, self._pieces)), most)
        self.reserved = longest + len(framing.separator) + SUBJECT_PIECES + len(self._divider)

    def __len__(self) -> int:
        return len(self._pieces)

    def leads(self, prompts: Sequence[int], subject: Sequence[int] = ()) -> list[Lead]:
        """As few passes as hold the prompts, or one a prompt if they are asked separately."""
        opening = [*subject[:SUBJECT_PIECES], *self._divider] if subject else []
        leads: list[Lead] = []
        for prompt in prompts:
            pieces = self._pieces[prompt]
            if not leads or len(leads[-1].ids) - len(opening) + len(pieces) > self._most:
                leads.append(Lead(opening.copy(), [], []))
            leads[-1].prompts.append(prompt)
            leads[-1].places.append(len(self._framing.opening) + len(leads[-1].ids))
            leads[-1].ids.extend(pieces)
        return leads

    def before(self, lead: Lead, row: Row) -> Row:
        """`[CLS] lead [SEP] text [SEP]`, and the text's context if it has one."""
        cut = len(self._framing.opening)
        head = [*self._framing.opening, *lead.ids, *self._framing.separator]
        pieces = np.concatenate([np.zeros((len(head), 4), np.int64), row.pieces[cut:]])
        pieces[: len(head), ID], pieces[:, PRESENT] = head, 1
        pieces[len(head) :, TYPE] = self._framing.second_type
        names = np.concatenate([np.zeros((len(head), row.names.shape[1]), "f4"), row.names[cut:]])
        return Row(pieces, names, row.positions + len(head) - cut)
