"""How nulls, numbers, lists and labels are spelled. Files and events both go through here."""

import hashlib
import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np

from detectors.features.limits import MAX_LABEL_CHARS, MAX_NUMBER

# In lower case. "NA" is also North America and "none" a level like any other, so these two are
# null in a category only where its Field says so.
NULLS = frozenset(
    {"", "null", "(null)", "nan", "-nan", "nat", "n/a", "#n/a", "<na>", "\\n", "-", "?"}
)
DOUBTFUL_NULLS = frozenset({"na", "none"})
ALL_NULLS = NULLS | DOUBTFUL_NULLS

BOOLEANS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1"], "true"),
    **dict.fromkeys(["false", "f", "no", "n", "0"], "false"),
}
OBJECT = "{…}"  # Stands for an object, whose inner fields may be ignored ones.
EXACT_INTEGERS = 2**53  # Below this, a float holds every whole number.

_NUMBER_TYPES = (int, Decimal, np.integer, np.floating)
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_CODE = re.compile(r"\+|-?0\d")  # "007" and "+4420" are not the same label as 7 and 4420.
_ORNAMENTS = str.maketrans("−－０１２３４５６７８９．，", "--0123456789.,", "$€£¥₹")
_WRITTEN = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group} '’\xa0\u202f]\d{{2,3}})*[{group} '’\xa0\u202f]\d{{3}})"
        rf"(\{mark}\d+)?([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_GROUPING = re.compile(r"[., '’\xa0\u202f]")


def is_null(value: Any, words: frozenset[str] = ALL_NULLS) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in words
    return value is None or (isinstance(value, float | np.floating) and math.isnan(value))


def read_number(value: Any) -> float | None:
    """A finite number, NaN for a null, or None for anything else."""
    if isinstance(value, float):
        return None if math.isinf(value) else value
    if isinstance(value, str):
        return number_in(value)
    if is_null(value):
        return math.nan
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, _NUMBER_TYPES):
        return None
    if isinstance(value, int):
        return float(max(-MAX_NUMBER, min(value, MAX_NUMBER)))
    return None if math.isinf(value) else float(value)


def number_in(text: str, decimal_marks: str = ".,") -> float | None:
    """Read "12.5", "12,5", "1,234.50", "1 234,5 €", "(12.50)" or "7%" (which is 7).

    With both decimal marks allowed, "1.234" is read as JSON would, and "1,234" is not read at all.
    """
    text = text.strip()
    if "." in decimal_marks and _PLAIN.fullmatch(text):
        return _finite(float(text))
    if is_null(text):
        return math.nan
    text = text.translate(_ORNAMENTS).removesuffix("%").strip()
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1].strip()
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if "." in decimal_marks and _PLAIN.fullmatch(text):
        return _finite(float(text))
    readings = {_with_mark(text, mark) for mark in decimal_marks} - {None}
    return readings.pop() if len(readings) == 1 else None


def _with_mark(text: str, mark: str) -> float | None:
    if not _WRITTEN[mark].fullmatch(text):
        return None
    plain = ".".join(_GROUPING.sub("", part) for part in text.split(mark))
    return _finite(float(plain)) if _PLAIN.fullmatch(plain) else None


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def read_list(value: Any) -> Sequence | None:
    """A list, or the list that a CSV cell such as "[1, 2]" spells. None for anything else."""
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, np.ndarray) and value.ndim:
        return value.tolist()
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(value)
    return None


def is_code(text: str) -> bool:
    """Whether digits are written as no number is: with a leading zero or plus."""
    return bool(_CODE.match(text))


def read_label(value: Any) -> str | None:
    """The level that a value stands for, or None for a null.

    Formats and libraries retype values on the way, so 1, 1.0 and "1" are one level, and so are
    True, "true" and "TRUE". A list is the set of its items.
    """
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        items = {"[…]" if isinstance(item, list | tuple) else read_label(item) for item in value}
        return _bounded("[" + ", ".join(sorted(item or "null" for item in items)) + "]")
    if isinstance(value, dict):
        return OBJECT
    if value is None:
        return None
    text = str(Decimal(value) if type(value) is int else value).strip()
    folded = text.lower()
    if folded in NULLS:
        return None
    if folded in ("true", "false"):
        return folded
    return _bounded(_number_label(text) if _PLAIN.fullmatch(text) else text)


def _number_label(text: str) -> str:
    number = float(text)
    if is_code(text) or abs(number) >= EXACT_INTEGERS:
        return text
    return str(int(number)) if number.is_integer() else repr(number)


def valid_unicode(text: str) -> str:
    """The text with any lone surrogate written as an escape, so that it can be encoded."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _bounded(text: str) -> str:
    """Text of bounded length, with accents in one form. A digest keeps long texts apart."""
    text = unicodedata.normalize("NFC", valid_unicode(text))
    if len(text) <= MAX_LABEL_CHARS:
        return text
    digest = hashlib.blake2b(text.encode(), digest_size=4).hexdigest()
    return f"{text[: MAX_LABEL_CHARS - 9]}…{digest}"
