"""Counting the terms of items. A term is known by its hash, so no model holds anyone's words."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import Stemmer
from xxhash import xxh3_64_intdigest

from kinrec.data.arrays import Indices, Integers
from kinrec.data.item import Item
from kinrec.data.sparse import SparseRows
from kinrec.data.vocabulary import Aspect
from kinrec.data.words import is_meaningful, label_of, stop_words, words_of

_ITEMS_AT_ONCE = 1000
_LEFT_OUT = -1


class Wording(NamedTuple):
    stems: bool = False  # tents and tent are one term
    lead: int = 0  # so many words at the start, where the title is, count three times


AS_WRITTEN = Wording()


def _text(item: Item) -> list[str]:
    return words_of(f"{item.title or ''} {item.description or ''}")


def _tags(item: Item) -> list[str]:
    return [label_of(tag) for tag in item.tags]


def _content(item: Item) -> list[str]:
    if not (item.title or item.description or item.tags):
        return []
    labels = [label_of(label) for label in (*item.tags, *item.categories)]
    return _text(item) + words_of(" ".join(item.tags)) + labels


_WORDS: dict[Aspect, Callable[[Item], list[str]]] = {
    "text": _text,
    "tags": _tags,
    "content": _content,
}


class Counts(NamedTuple):
    documents: SparseRows  # per item, how often it has each term
    keys: Integers  # per term, its hash


class _Numbers(dict[str, int]):
    """Each word's term. The slow steps run once per distinct word."""

    def __init__(self, language: str, stems: bool) -> None:
        self.by_key: dict[int, int] = {}
        self._stop_words = stop_words(language)
        has_stemmer = stems and language in Stemmer.algorithms()
        self._stem = Stemmer.Stemmer(language, 0).stemWord if has_stemmer else str

    def __missing__(self, word: str) -> int:
        number = _LEFT_OUT
        if is_meaningful(word) and word not in self._stop_words:
            key = xxh3_64_intdigest((word if word[0] == "#" else self._stem(word)).encode()) >> 2
            number = self.by_key.setdefault(key, len(self.by_key))
        self[word] = number
        return number


def count_terms(items: Sequence[Item], aspect: Aspect, language: str, wording: Wording) -> Counts:
    numbers, parts = _Numbers(language, wording.stems), []
    for start in range(0, max(len(items), 1), _ITEMS_AT_ONCE):
        texts = [_WORDS[aspect](item) for item in items[start : start + _ITEMS_AT_ONCE]]
        if wording.lead and aspect == "text":
            texts = [text + 2 * text[: wording.lead] for text in texts]
        owners = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
        terms = np.fromiter(map(numbers.__getitem__, chain(*texts)), np.int64, len(owners))
        cells, counts = np.unique((owners << 32 | terms)[terms != _LEFT_OUT], return_counts=True)
        lengths = np.bincount(cells >> 32, minlength=len(texts))
        parts.append((lengths, cells.astype(np.uint32), counts.astype(np.float32)))
    documents = SparseRows.from_packed(*map(np.concatenate, zip(*parts, strict=True)))
    return Counts(documents, np.array(list(numbers.by_key), np.int64))


class Lexicon:
    """Numbers terms in order of first appearance."""

    def __init__(self, keys: Integers) -> None:
        self.keys = keys
        self._order = np.argsort(keys)

    def numbers_of(self, keys: Integers) -> Indices:
        """`keys` are distinct. New ones get the next free numbers."""
        places = self.keys.searchsorted(keys, sorter=self._order)
        is_known = places < len(self.keys)
        is_known[is_known] = self.keys[self._order[places[is_known]]] == keys[is_known]
        numbers = np.empty(len(keys), np.uint32)
        numbers[is_known] = self._order[places[is_known]]
        if len(new := np.flatnonzero(~is_known)):
            new = new[np.argsort(keys[new])]
            numbers[new] = len(self.keys) + np.arange(len(new))
            self._order = np.insert(self._order, places[new], numbers[new])
            self.keys = np.append(self.keys, keys[new])
        return numbers
