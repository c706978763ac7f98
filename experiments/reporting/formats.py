"""Numbers as they read in tables and sentences."""

import math
import re
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import pandas as pd

_ROUNDING_ERROR = 1e-12  # what is left of an exact zero, such as a mean of z scores
_TERMS = {
    "se": "SE",
    "sd": "SD",
    "auc": "AUC",
    "ci": "CI",
    "rt": "response time",
    "bis": "efficiency",
    "holm": "(Holm)",
    "chi2": "χ²",
}


def format_number(value: Any) -> str:
    """Counts in full, and other numbers to about three significant digits."""
    if value is None or value is pd.NA or (isinstance(value, Real) and math.isnan(value)):
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if not isinstance(value, Real):
        return str(value)
    number = 0.0 if abs(float(value)) < _ROUNDING_ERROR else float(value)
    return f"{number:,.0f}" if abs(number) >= 999.5 else f"{number:#.3g}".rstrip(".")


def format_p(p: float) -> str:
    """`p = .012`, or `p < .001`. Rounding never carries a p up to .05."""
    if p < 0.001:
        return "p < .001"
    return "p = " + (f"{p:.3f}" if not 0.0495 <= p < 0.05 else f"{p:.8f}"[:6]).removeprefix("0")


def format_effect(effect: Mapping[str, Any]) -> str:
    """`b = -0.548, t(1,734) = -4.89, p < .001`, from the fields b, t, df and p."""
    b, df = format_number(effect["b"]), format_number(effect["df"])
    df = re.sub(r"\.0+$", "", df)  # a count and its estimate read alike
    return f"b = {b}, t({df}) = {effect['t']:.2f}, {format_p(effect['p'])}"


def format_interval(low: float, high: float, spec: str = "") -> str:
    """`95% CI [0.12, 0.34]`, with the ends in the format `spec` if there is one."""
    ends = (format(end, spec) if spec else format_number(end) for end in (low, high))
    return f"95% CI [{', '.join(ends)}]"


def plural(count: int, noun: str, many: str | None = None) -> str:
    """`1 pair`, `1,200 pairs`."""
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def format_heading(column: object) -> str:
    """A column's name as a reader would write it: `p_holm` is "p (Holm)"."""
    name = str(column)
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
        return name
    return " ".join(_TERMS.get(word, word) for word in name.split("_"))


def format_table(frame: pd.DataFrame) -> pd.DataFrame:
    """The same table as text. A column of p values reads as in a paper."""
    text = frame.astype(object).map(format_number)
    for column in frame.select_dtypes("floating"):
        if re.fullmatch(r"p([ _].*)?|.*[ _]p", str(column)):
            known = frame[column].map(format_p, na_action="ignore").fillna("")
            text[column] = [cell.removeprefix("p").lstrip(" =") for cell in known]
    return text
