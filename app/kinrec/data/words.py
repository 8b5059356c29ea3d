"""From text to words, in any script."""

import html
import re
import unicodedata
from functools import cache

from stop_words import AVAILABLE_LANGUAGES, LANGUAGE_MAPPING, get_stop_words

NO_LANGUAGE = "none"

# The library's English list would also drop such words as computer, fire and home.
_OWN_LISTS = {
    NO_LANGUAGE: "",
    "english": """about above after again against all also although am among an and another any are
        aren as at be because been before being below between both but by can cannot could couldn
        did didn do does doesn doing don down during each either every few for from further had hadn
        has hasn have haven having he her here hers herself him himself his how however if in into
        is isn it its itself just ll may me might more most much must my myself neither no nor not
        of off on once only onto or other our ours ourselves out over own per re same shall she
        should shouldn since so some such than that the their theirs them themselves then there
        these they this those though through thus to too under until up upon us ve very via was wasn
        we were weren what when where whether which while who whom whose why will with within
        without would wouldn yet you your yours yourself yourselves""",
}

_MARKUP = re.compile(r"</?[a-zA-Z][a-zA-Z0-9]*(\s[^<>]*)?/?>")
# Marks that writers leave out at will: Latin, Greek and Cyrillic accents, Hebrew and Arabic vowels,
# and invisible hints. Those of other scripts are part of the spelling.
_OPTIONAL = re.compile(
    "[\u00ad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u200c\u200d\ufe00-\ufe0f]"
)
_PLAIN_LETTERS = dict(zip("øłđæœ\u0131", ("o", "l", "d", "ae", "oe", "i"), strict=True))
_HAN = "\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, and Hangul joins particles to its words.
_UNSPACED = re.compile(
    f"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\uac00-\ud7af{_HAN}]+"
)
_IDEOGRAPH = re.compile(f"[{_HAN}]")


class _Letters(dict[int, str | None]):
    """A table for `str.translate` that fills itself. All but letters and digits become spaces."""

    def __missing__(self, code: int) -> str | None:
        letter = chr(code)
        kept = unicodedata.category(letter)[0] in "LMN"
        plain = _PLAIN_LETTERS.get(letter, letter) if kept else " "
        self[code] = None if _OPTIONAL.match(letter) else plain
        return self[code]


_LETTERS = _Letters()


def language_named(text: str) -> str:
    """The English name of a language, from that or its ISO 639-1 code."""
    name: str = (LANGUAGE_MAPPING | {"no": "norwegian"}).get(text.lower(), text.lower())
    if name not in (names := [*sorted(AVAILABLE_LANGUAGES), NO_LANGUAGE]):
        raise ValueError(f"must be a code such as en, or one of {', '.join(names)}")
    return name


@cache
def stop_words(language: str) -> frozenset[str]:
    words = _OWN_LISTS[language] if language in _OWN_LISTS else " ".join(get_stop_words(language))
    return frozenset(_folded(words).split())


def words_of(text: str) -> str:
    """Between spaces, without case, accents or markup. Unspaced scripts give character pairs."""
    if "<" in text:
        text = _MARKUP.sub(" ", text)
    text = _folded(html.unescape(text))
    return text if text.isascii() else _UNSPACED.sub(_pairs, text)


def is_meaningful(word: str) -> bool:
    return len(word) > 1 or _IDEOGRAPH.match(word) is not None


def label_of(tag: str) -> str:
    """A tag is one term, however many words it has. Signs stay: C++ is not C#."""
    letters = _OPTIONAL.sub("", unicodedata.normalize("NFKD", tag).casefold())
    return "#" + "\t".join(letters.split())


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower().translate(_LETTERS)
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_LETTERS)
    return unicodedata.normalize("NFC", letters)


def _pairs(run: re.Match[str]) -> str:
    """An ideograph can be a word by itself, so each counts alone too."""
    text = run[0]
    pairs = [text[at : at + 2] for at in range(len(text) - 1)]
    return " ".join(["", *pairs, *_IDEOGRAPH.findall(text), ""])
