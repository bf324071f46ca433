"""What a user would have without Relook, for speed.py to time.

The peers need the control's weights and Relook's pieces, which only private modules give.
"""

import json
import lzma
import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from relook import Document, Entity
from relook.corpus.reader import read_corpus
from relook.settings import ReadingSettings

Predict = Callable[[list[str]], Sequence[Document]]

ABSTRACTS = "bc5cdr-abstracts"


def split(options: Any, name: str) -> list[Document]:
    """`train-N` is the corpus's own sample of the training texts."""
    corpus, size = options.corpus.split("-")
    file = options.data / f"pairs/{corpus}/{name.replace('N', size)}.jsonl.xz"
    if options.corpus == ABSTRACTS:
        part = {"train": "Training", "dev": "Development", "test": "Test"}[name]
        file = options.data / f"pairs/bc5cdr/upstream/CDR_{part}Set.PubTator.txt.gz"
    return read_corpus(file, ReadingSettings()).documents


def control(options: Any) -> Any:
    from relook.models.families import load_model

    return load_model(options.folder / f"models/{options.corpus}-quick/control")


def peer_model(options: Any) -> Predict:
    """The peer's weights under Relook's decoding: the best F1 that they give."""
    from relook.inference.extractor import Extractor
    from relook.models.hardware import has_bfloat16

    model = control(options)
    model.network.in_bfloat16 = has_bfloat16(model.network.device)
    return Extractor(model).predict


def peer_parts(options: Any) -> tuple[Any, Any]:
    """The control as a transformers model, tuned, and a tokenizer that cuts words as it learnt."""
    import torch
    import transformers
    from tokenizers import Regex, pre_tokenizers

    from relook.models.hardware import has_bfloat16

    ours = control(options)
    encoder, backend = ours.network.encoder, ours.splitter.tokenizer
    tags = ["O", *(f"{part}-{label}" for label in ours.labels for part in "BIIB")]
    encoder.config.id2label = dict(enumerate(tags))  # The pipeline knows no E or S.
    model = transformers.AutoModelForTokenClassification.from_config(encoder.config)
    setattr(model, model.base_model_prefix, encoder)
    model.classifier = ours.network.head
    torch.backends.cuda.enable_cudnn_sdp(False)  # It would plan anew for each shape.
    token = r"\S" if ours.description.units == "characters" else r"\p{L}+|\d+|\S"
    steps = [pre_tokenizers.Split(Regex(token), "removed", invert=True)]
    if isinstance(backend.pre_tokenizer, pre_tokenizers.ByteLevel):
        steps.append(pre_tokenizers.ByteLevel(add_prefix_space=True))
        backend.post_processor.trim_offsets = False  # It would take a letter for that space.
    backend.pre_tokenizer = pre_tokenizers.Sequence(steps)
    padding = backend.id_to_token(ours.framing.padding_id)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token=padding, model_max_length=ours.framing.max_pieces
    )
    return (model.bfloat16() if has_bfloat16(model.device) else model).eval(), tokenizer


def tuned_pipeline(options: Any) -> Predict:
    """Sorted by length, in batches, in bf16 where that is native, a word's first piece deciding."""
    import transformers

    model, tokenizer = peer_parts(options)
    is_byte_level = tokenizer.tokenize("a")[0].startswith("\u0120")

    class ByWords(transformers.TokenClassificationPipeline):
        def gather_pre_entities(self, *given: Any, **named: Any) -> Any:
            """Left to itself, it takes all between two spaces for one word of such a tokenizer."""
            pieces = super().gather_pre_entities(*given, **named)
            for piece in pieces if is_byte_level else ():
                piece["is_subword"] = not piece["word"].startswith("\u0120")
            return pieces

    warnings.filterwarnings("ignore", "Tokenizer does not support real words")
    tagger = ByWords(
        model=model,
        tokenizer=tokenizer,
        aggregation_strategy="first",
        device=model.device,
    )

    def predict(texts: list[str]) -> list[Document]:
        asked = sorted(texts, key=len)
        found = dict(zip(asked, tagger(asked, batch_size=256 if options.gpu else 16), strict=True))
        return [
            Document(t, [Entity(e["start"], e["end"], e["entity_group"], "") for e in found[t]])
            for t in texts
        ]

    return predict


def bare_encoder(options: Any) -> Predict:
    """Tokenising and the encoder, with no head and no decoding."""
    import torch

    model, tokenizer = peer_parts(options)

    @torch.no_grad()
    def predict(texts: list[str]) -> list[Document]:
        asked = sorted(texts, key=len)
        for first in range(0, len(asked), 512):
            batch = tokenizer(asked[first : first + 512], padding=True, truncation=True)
            given = {
                k: torch.tensor(batch[k], device="cuda") for k in ("input_ids", "attention_mask")
            }
            model.base_model(**given)
        torch.cuda.synchronize()
        return []

    return predict


def spacy_pipeline(options: Any) -> Predict:
    """spaCy's default CPU recogniser, trained on the same texts for 10 epochs."""
    import random

    import spacy
    from spacy.training import Example

    saved = options.folder / f"models/{options.corpus}-quick/spacy"
    if not saved.exists():
        spacy.util.fix_random_seed(0)
        language = spacy.blank("zh" if options.corpus.startswith("ecommerce") else "en")
        language.add_pipe("ner")
        examples = []
        for one in split(options, "train-N"):
            gold = language.make_doc(one.text)
            spans = (
                gold.char_span(e.start, e.end, e.label, alignment_mode="expand")
                for e in one.entities
            )
            gold.ents = spacy.util.filter_spans(filter(None, spans))
            examples.append(Example(language.make_doc(one.text), gold))
        language.initialize(lambda: examples)
        for _ in range(10):
            for batch in spacy.util.minibatch(random.sample(examples, len(examples)), 16):
                language.update(batch, drop=0.1)
        language.to_disk(saved)
    return partial(spacy_documents, spacy.load(saved))


def entity_ruler(options: Any) -> Predict:
    """spaCy's phrase matcher over the same names. Giving it their ids would only slow it."""
    import spacy

    language = spacy.blank("en")
    ruler = language.add_pipe("entity_ruler", config={"phrase_matcher_attr": "LOWER"})
    with lzma.open(options.data / "pairs/bc5cdr/knowledge.jsonl.xz") as lines:
        named = [
            {"label": entry["type"].title(), "pattern": name}
            for entry in map(json.loads, lines)
            for name in [entry["title"], *entry.get("aliases", [])]
        ]
    ruler.add_patterns(named)
    return partial(spacy_documents, language)


def spacy_documents(language: Any, texts: list[str]) -> list[Document]:
    return [
        Document(one.text, [Entity(e.start_char, e.end_char, e.label_, "") for e in one.ents])
        for one in language.pipe(texts)
    ]


def tuned_trainer(ours: Any, examples: list[Any], name: str) -> Callable[[], Any]:
    """transformers' Trainer on the same pieces: bf16, fused AdamW, batches of like length."""
    import torch
    import transformers
    from transformers.trainer_pt_utils import get_length_grouped_indices

    torch.backends.cuda.enable_cudnn_sdp(False)

    class Grouping(transformers.Trainer):
        def _get_train_sampler(self, *_: Any) -> Any:
            return get_length_grouped_indices(list(map(len, examples)), 16, mega_batch_mult=50)

    def collate(batch: list[Any]) -> dict[str, Any]:
        pieces = torch.from_numpy(ours.batch([one.row for one in batch])["pieces"])
        labels = torch.full(pieces.shape[:2], -100)
        for row, one in zip(labels, batch, strict=True):
            row[one.row.positions] = torch.from_numpy(one.targets)
        return {"input_ids": pieces[..., 0], "attention_mask": pieces[..., 3], "labels": labels}

    model = transformers.AutoModelForTokenClassification.from_pretrained(
        name, num_labels=ours.score_shape[0], dtype=torch.float32
    )
    arguments = transformers.TrainingArguments(
        tempfile.gettempdir(),
        num_train_epochs=1,
        per_device_train_batch_size=16,
        bf16=True,
        optim="adamw_torch_fused",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        remove_unused_columns=False,
    )
    return Grouping(model, arguments, collate, examples).train
