"""Kubernetes quantities, such as `1500M` or `7Gi`."""

import math
import re
from fractions import Fraction
from functools import lru_cache

_QUANTITY = re.compile(r"\+?(\d{1,40}(?:\.\d{0,40})?|\.\d{1,40})([eE][+-]?\d{1,2}|[a-zA-Z]{0,2})")
_SCALES = {
    **{suffix: Fraction(1000) ** n for n, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Fraction(1024) ** n for n, letter in enumerate("KMGTPE", 1)},
}


@lru_cache(maxsize=256)
def billionths(text: str) -> int | None:
    """Exact, since a quantity has no finer part. None if it is negative, huge or malformed."""
    found = _QUANTITY.fullmatch(text)
    if found is None:
        return None
    number, suffix = found.groups()
    scale = Fraction(f"1{suffix}") if suffix[-1:].isdigit() else _SCALES.get(suffix)
    return None if scale is None else math.ceil(Fraction(number) * scale * 10**9)
