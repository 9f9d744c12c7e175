"""One cell of text to a number, a date or a category. Files and `--set` share these rules."""

import math
import re
import unicodedata
from datetime import date, timedelta

EMPTY = frozenset(
    {"", "-", "--", "\u2013", "\u2014", "?", ".", "na", "n/a", "n.a.", "nan", "null", "\\n"}
    | {"#n/a", "#value!", "#ref!", "#div/0!", "<na>", "nat", "n.d.", "n/d", "tbd", "#null!"}
    | {"#name?", "#num!", "(null)", "(blank)", "---"}
)
# These are gaps among numbers or dates, but fair names for a category ("garage: none").
EMPTY_UNLESS_CATEGORY = frozenset({"none", "nil", "unknown", "missing", "ไม่มี", "ไม่ระบุ"})
EPOCH = date(1970, 1, 1)
FIRST_YEAR, LAST_YEAR = 1800, 2200
LARGEST = 1e15  # Beyond this a number is a placeholder, and would overflow the model's floats.

UNIT = (
    r"(?i:m[2²]?|sq\.? ?(?:m|ft|feet)\.?|sf|ft[2²]?|ac|acres?|ha|km|mi|yrs?|years?|ตร\.?[มว]\.?"
    r"|beds?|bd|baths?|ba|rooms?)"
)
_EXCEL_EPOCH = date(1899, 12, 30)
BUDDHIST_ERA = 543
_LONGEST_DATE = 80
_ENGLISH_MONTHS = (
    "jan",
    "feb",
    "mar",
    "apr",
    "may",
    "jun",
    "jul",
    "aug",
    "sep",
    "oct",
    "nov",
    "dec",
)
CURRENCY = r"[a-z]{0,2}[$€£¥฿₹₩₪₫₱]|usd|eur|gbp|thb|cad|aud|nzd|chf|brl|cny|jpy|inr|kr\.?|baht|บาท"
# How each month starts in English, French, German, Spanish and Portuguese.
_MONTHS = (
    *("jan|ene|jän", "f[eé][bv]", "m[aä]r|mrz", "a[pvb]r", "ma[yi]", "jun|juin"),
    *("jul|juil", "aug|ao[uû]|ago", "se[pt]", "o[cku]t", "nov", "d[eéi][cz]"),
)
_THAI_MONTHS = (
    *(r"มกรา(คม)?|ม\.?ค", r"กุมภา(พันธ์)?|ก\.?พ", r"มีนา(คม)?|มี\.?ค", r"เมษา(ยน)?|เม\.?ย"),
    *(r"พฤษภา(คม)?|พ\.?ค", r"มิถุนา(ยน)?|มิ\.?ย", r"กรกฎา(คม)?|ก\.?ค", r"สิงหา(คม)?|ส\.?ค"),
    *(r"กันยา(ยน)?|ก\.?ย", r"ตุลา(คม)?|ต\.?ค", r"พฤศจิกา(ยน)?|พ\.?ย", r"ธันวา(คม)?|ธ\.?ค"),
)
THAI_LETTER = "[\u0e01-\u0e4e]"
_TIME = (
    r"(?:t|\s+)\d{1,2}:\d{2}(?::\d{2}(?:[.,]\d+)?)?\s*(?:[ap]m)?\s*(?:z|utc|[+-]\d\d:?\d{0,2})?$"
)


def fold(text: str) -> str:
    """The form in which texts are compared: no case, single spaces, plain digits."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\0", "").split())
    if text.isascii():
        return text
    return "".join(str(unicodedata.decimal(c, c)) for c in text).replace("\u2212", "-")


def header_key(header: str) -> str:
    """Equal for spellings of one header: `Sale Price`, `sale_price`, `SALEPRICE`."""
    return re.sub(r"[\s_\-.:()\[\]\ufeff]", "", fold(header))


def is_empty(text: str) -> bool:
    folded = fold(text)
    return folded in EMPTY or folded in EMPTY_UNLESS_CATEGORY


def category_key(text: str) -> str:
    """Equal for spellings of one category: `Brick`, ` brick`; `3`, `3.0`, `03`; `Y`, `true`."""
    folded = fold(text)
    if whole := re.fullmatch(r"0*(\d+)(?:[.,]0{1,2})?", folded):
        return whole[1]
    return {"y": "yes", "true": "yes", "n": "no", "false": "no"}.get(folded, folded)


def id_key(text: str) -> str:
    """Equal for spellings of one id: `0012-a`, `12-A`."""
    return text.lower().lstrip("0")


def _digits_and_marks(text: str) -> str:
    bare = re.sub(rf"{CURRENCY}|[\s'\u2019%]", "", fold(text))
    bare = re.sub(r'(?<=\d)[.,]-$|^="|"$', "", bare)
    return f"-{bare[1:-1]}" if bare[:1] == "(" and bare[-1:] == ")" else bare


def _read_with(bare: str, decimal: str) -> float | None:
    group = "," if decimal == "." else "."
    g, d = re.escape(group), re.escape(decimal)
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{g}\d{{2,3}})*{g}\d{{3}}"
    if not re.fullmatch(rf"[+-]?(?:(?:{whole})(?:{d}\d*)?|{d}\d+)(?:e[+-]?\d+)?", bare):
        return None
    number = float(bare.replace(group, "").replace(decimal, "."))
    return number if math.isfinite(number) else None


def decimal_mark(text: str) -> str | None:
    """The decimal mark that a number proves: `1,5` proves a comma, `1,500` proves nothing."""
    bare = _digits_and_marks(text)
    fitting = [mark for mark in ".," if _read_with(bare, mark) is not None]
    return fitting[0] if len(fitting) == 1 else None


def parse_number(text: str, decimal: str = ".") -> float | None:
    """The number in `text`, or None. `decimal` settles only what the text itself leaves open."""
    bare = _digits_and_marks(text)
    number = _read_with(bare, decimal)
    return number if number is not None else _read_with(bare, "," if decimal == "." else ".")


def _full_year(digits: str) -> int:
    year = int(digits)
    if len(digits) == 2:
        return year + (2000 if year <= date.today().year % 100 + 5 else 1900)
    return year - BUDDHIST_ERA if year > LAST_YEAR else year


def _year_month_day(folded: str, day_first: bool) -> tuple[str, int, int] | None:
    parts = re.findall(r"\d+|[^\W\d]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", folded))
    numbers = [part for part in parts if part.isdecimal()]
    words = [part for part in parts if not part.isdecimal()]
    months = [at for w in words for at, month in enumerate(_MONTHS, 1) if re.match(month, w)]
    match numbers, months:
        case [year], [month]:
            return year, month, 15
        case [first, second], [month]:
            year, day = (first, second) if len(first) == 4 else (second, first)
            return year, month, int(day)
        case [first, second], [] if words == ["q"]:
            year, quarter = (first, second) if len(first) == 4 else (second, first)
            return year, 3 * int(quarter) - 1, 15
        case _ if words:
            return None
        case [year], [] if len(year) == 4:
            return year, 7, 1
        case [packed], [] if len(packed) == 8 and packed[4:6] in ("19", "20", "25"):
            day, month_digits = (packed[:2], packed[2:4])[:: 1 if day_first else -1]
            return packed[4:], int(month_digits), int(day)
        case [packed], [] if len(packed) in (6, 8):
            return packed[:4], int(packed[4:6]), int(packed[6:] or 15)
        case [first, second], [] if 4 in (len(first), len(second)):
            return (first, int(second), 15) if len(first) == 4 else (second, int(first), 15)
        case [first, year], [] if "/" in folded:
            return year, int(first), 15
        case [year, second, third], [] if len(year) == 4:
            return year, int(second), int(third)
        case [first, second, year], []:
            return (year, int(second), int(first)) if day_first else (year, int(first), int(second))
    return None


def _from_thai(folded: str) -> str:
    """With an English month, and a year in full: beside a Thai month, 67 is 2567."""
    folded = re.sub(r"[พค]\.? ?ศ\.?|วันที่|^ปี|(เวลา| ) ?\d\d?[.:]\d\d ?น\.?$", " ", folded).strip()
    for thai, month in zip(_THAI_MONTHS, _ENGLISH_MONTHS, strict=True):
        if re.search(thai, folded):
            folded = re.sub(r"(?<!\d)([4-9]\d)$", r"25\1", folded)
            return re.sub(thai, f" {month} ", folded)
    return folded


def parse_date(text: str, *, day_first: bool) -> date | None:
    """The date in `text`, or None. A bare month, quarter or year stands for its middle."""
    if len(text) > _LONGEST_DATE:
        return None
    folded = re.sub(r" \d\d:\d\d:\d\d [a-z]{3,4}(?= \d{4}$)", "", fold(text))
    folded = re.sub(_TIME, "", folded)
    if not folded.isascii():
        folded = _from_thai(re.sub("[年月日]", " ", folded))
    folded = re.sub(r"^(\d{8})t?\d{6}z?$", r"\1", folded)
    folded = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", "", folded)
    if re.fullmatch(r"[1-7]\d{4}([.,]\d+)?", folded):
        return _EXCEL_EPOCH + timedelta(days=int(folded[:5]))
    # ArcGIS exports count milliseconds from 1970.
    if re.fullmatch(r"[3-9]\d{11}|[12]\d{12}", folded):
        return EPOCH + timedelta(milliseconds=int(folded))
    parts = _year_month_day(re.sub(r"^(\d{4}|\d{8})\.0$", r"\1", folded), day_first)
    if parts is None or len(parts[0]) not in (2, 4):
        return None
    try:
        found = date(_full_year(parts[0]), parts[1], parts[2])
    except (ValueError, OverflowError):
        return None
    return found if FIRST_YEAR <= found.year <= LAST_YEAR else None


def date_in_name(name: str) -> date | None:
    """The date of a survey that is called 2021, 2021-06 or 2021-06-30."""
    dated = re.fullmatch(r"(19|20)\d\d(-\d\d){0,2}", name)
    return parse_date(name, day_first=False) if dated else None


def day_number(day: date) -> int:
    return day.toordinal() - EPOCH.toordinal()


def day_date(number: int) -> date:
    return EPOCH + timedelta(days=int(number))
