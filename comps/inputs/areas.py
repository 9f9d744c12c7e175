"""Units of area, as headers and single cells write them. Files and `--set` share these rules."""

import re
from functools import lru_cache

from comps.errors import CompsError
from comps.inputs.cells import fold, header_key, parse_number

WA = "square wa"
SQUARE_METRES = {
    "square metre": 1.0,
    "square foot": 0.09290304,
    "square yard": 0.83612736,
    "acre": 4046.8564224,
    "hectare": 10_000.0,
    WA: 4.0,
    "ngan": 400.0,
    "rai": 1600.0,
}
# No building is measured in these.
LAND_UNITS = ("acre", "hectare", WA, "ngan", "rai")
UNIT_CHOICES = "m2, sqft, sqyd, acre, hectare, wa, ngan, rai"

_SQUARE = r"(?:sq\.?|square)[ -]?"
_SPELLINGS = {
    "square metre": rf"m\^?2|{_SQUARE}m(?:et(?:er|re)s?)?|ตร\.? ?ม|ตารางเมตร",
    "square foot": rf"ft\^?2|{_SQUARE}f(?:ee|oo)?t|sf",
    "square yard": rf"yd2|{_SQUARE}y(?:ar)?ds?",
    "acre": r"acreage|acres?|ac",
    "hectare": r"hectares?|ha",
    WA: rf"(?:{_SQUARE})?wah?2?|{_SQUARE}w|ตารางวา|ตร\.? ?วา?|วา",
    "ngan": r"ngaa?n|งาน",
    "rai": r"rai|ไร่",
}
_UNIT = "|".join(_SPELLINGS.values())
_PART = re.compile(rf"(\d[\d.,' ]*?|\.\d+) ?({_UNIT})\.?(?![a-z]),? ?")
# A ngan is under 4 and a wa under 100, which tells these from most dates.
_RAI_NGAN_WA = re.compile(r"(\d[\d,]{0,6}) ?[-\u2013] ?([0-3]) ?[-\u2013] ?(\d\d?(?:[.,]\d+)?)")
_LAND = r"land|lot|plot|site|parcel|polygon|terrain|terreno|ที่ดิน"
_SIZE = r"area|size|surface|superficie|área|พื้นที่|ขนาด"
_AREA_HEADER = re.compile(
    rf"(?:(?P<land>{_LAND}|เนื้อที่(?:ดิน)?|พื้นที่ดิน)|(?P<size>{_SIZE})|(?P<unit>{_UNIT})"
    r"|total|gis|calc|deeded|in|of|d[eou]|รวม|[/,])+"
)
_LONGEST_TEXT = 60


def unit_named(spelling: str) -> str | None:
    folded = fold(spelling).rstrip(".")
    return next((u for u, usual in _SPELLINGS.items() if re.fullmatch(usual, folded)), None)


def require_unit(spelling: str, option: str) -> str:
    if unit := unit_named(str(spelling)):
        return unit
    raise CompsError(f"{option} {spelling} is not a unit of area. Use one of {UNIT_CHOICES}.")


def ratio(unit: str, to: str) -> float:
    """How many of `to` one `unit` holds."""
    return SQUARE_METRES[unit] / SQUARE_METRES[to]


def units_in_header(header: str) -> set[str]:
    words = re.sub(rf"_|{_LAND}|{_SIZE}", " ", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)))
    return {
        unit_named(found) or "" for found in re.findall(rf"(?<![a-z])({_UNIT})(?![a-z])", words)
    }


@lru_cache(maxsize=4096)
def unit_in_header(header: str) -> str | None:
    """The one unit that a header names. `Area (rai-ngan-wa)` names no single one."""
    units = units_in_header(header)
    return units.pop() if len(units) == 1 else None


def quoted_unit(header: str) -> str | None:
    """The unit of a header such as `Price per acre` or `บาท/ตร.ว.`."""
    _, *per = re.split(r"/|per|par|por|ต่อ", fold(header), maxsplit=1)
    if per:
        return unit_in_header(per[0])
    return unit_named(fold(header).split("ละ")[0].removeprefix("ราคา")) if "ละ" in header else None


def area_header(header: str) -> str | None:
    """`land` if the header names an area of land, `any` if it could be a floor's area too."""
    key = header_key(header)
    found = _AREA_HEADER.fullmatch(key) if len(key) <= _LONGEST_TEXT else None
    if found is None:
        return None
    if units_in_header(header) & set(LAND_UNITS) and key not in ("ac", "wa", "ha"):
        return "land"
    if found["land"] and (found["size"] or found["unit"] or key.startswith(("เนื้อ", "พื้น"))):
        return "land"
    return "any" if found["size"] else None


def area_parts(text: str, decimal: str = ".") -> dict[str, float]:
    """The amount of each unit in `0.25 acres`, `2-1-35` or `2 ไร่ 1 งาน 35 วา`; else nothing."""
    folded = fold(text)
    if len(folded) > _LONGEST_TEXT:
        return {}
    if dashed := _RAI_NGAN_WA.fullmatch(re.sub(r" ?(ไร่|rai)$", "", folded)):
        rai, ngan, wa = dashed.groups()
        return {
            "rai": int(rai.replace(",", "")),
            "ngan": int(ngan),
            WA: float(wa.replace(",", ".")),
        }
    if _PART.sub("", folded):
        return {}
    parts: dict[str, float] = {}
    for digits, spelling in _PART.findall(folded):
        amount, unit = parse_number(digits, decimal), unit_named(spelling)
        if amount is None or unit is None or unit in parts:
            return {}
        parts[unit] = amount
    # Only Thai units add up. `1 acre, 43,560 sq ft` says one area twice.
    return parts if len(parts) == 1 or parts.keys() <= {"rai", "ngan", WA} else {}


def parse_area(text: str, unit: str, decimal: str = ".") -> float | None:
    """An area that names its own units, in `unit`. A bare number gives None."""
    parts = area_parts(text, decimal)
    return sum(amount * ratio(own, unit) for own, amount in parts.items()) if parts else None
