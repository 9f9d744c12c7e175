"""Which header plays which role."""

import re
from collections.abc import Mapping, Sequence

from comps.errors import CompsError, suggest
from comps.inputs.areas import quoted_unit
from comps.inputs.cells import CURRENCY, header_key
from comps.inputs.schema import ROLES

# Columns that the reader adds.
GEOMETRY_LAT, GEOMETRY_LON = "geometry_lat", "geometry_lon"
POLYGON_AREA, THAI_AREA = "polygon_area_m2", "total_area_sqwa"

SALE_MONTH = "date_sold"
YEAR_HEADERS = ("saleyear", "yearsold", "yrsold", "yearofsale", "ปีที่ขาย", "ปีที่ประเมิน")
MONTH_HEADERS = ("salemonth", "monthsold", "mosold", "monthofsale", "เดือนที่ขาย")

_USUAL_HEADERS = {
    "sale_id": "transactionid deedid deednumber deedno documentnumber documentno instrumentnumber "
    "instrumentno excisetaxnbr saleno salenumber listingid mls# mlsnumber mlsid idmutation",
    "parcel_id": "parcel parcelnumber parcelno parcel# apn pin pin14 pid propertyid uprn "
    "idparcelle parid parcelnum accountno accountnumber folio taxid strap รหัสทรัพย์ รหัสแปลง",
    "lat": f"latitude latdd latitud breitengrad ละติจูด {GEOMETRY_LAT}",
    "lon": f"longitude lng long londd longitud längengrad ลองจิจูด ลองติจูด {GEOMETRY_LON}",
    "date": "saledate salesdate solddate datesold soldon dateofsale closedate closingdate saledt "
    "transactiondate transferdate dateoftransfer valuationdate appraisaldate asof datemutation "
    "datum วันที่ วันที่ขาย วันที่ซื้อขาย วันที่โอน วันที่ประเมิน",
    "price": "saleprice salesprice soldprice closeprice closingprice saleamount saleamt pricepaid "
    "purchaseprice valeurfonciere prix preço precio kaufpreis ราคา ราคาขาย ราคาซื้อขาย",
    "land_area": "",
}
# These serve only where no usual header does, and never as attributes.
_LESSER_HEADERS = {
    "sale_id": "listingkey",
    "parcel_id": "pin10",
    "lat": "y pointy ycoord ycoordinate coordy northing coordn utmn",
    "lon": "x pointx xcoord xcoordinate coordx easting coorde utme",
    "date": " ".join((*YEAR_HEADERS, *MONTH_HEADERS, "lastsaledate")),
    "price": "listprice listingprice askingprice originallistprice lastsaleprice totalprice "
    "ราคาเสนอขาย ราคาประกาศขาย ราคารวม",
}
# The price of a file that has no other, and an honest attribute beside a sale price.
_APPRAISALS = {header_key(header) for header in ("appraised value", "ราคาประเมิน")}
_FOREMOST = {
    "sale_id": "saleid",
    "parcel_id": "parcelid",
    "lat": "geometrylat",
    "lon": "geometrylon",
}
_PRICE_PER_AREA = re.compile(rf"(sale|asking|list|unit)?(price|prix|ราคา|{CURRENCY})")
_SUFFIX = re.compile(rf"(?:in)?(?:{CURRENCY}|wgs84|degrees|deg|พศ|[dmy/]{{6,10}})$")


def _role_of(listed: Mapping[str, str]) -> dict[str, str]:
    return {header_key(h): role for role, headers in listed.items() for h in headers.split()}


_USUAL = _role_of(_USUAL_HEADERS) | {header_key(role): role for role in ROLES}
_LESSER = _role_of(_LESSER_HEADERS)


def _standing(header: str) -> tuple[str | None, int]:
    """The role that a header suggests, and its rank among rivals: the lowest wins."""
    key = header_key(header)
    for spelling in (key, _SUFFIX.sub("", key)):
        if role := _USUAL.get(spelling):
            return role, int(key != _FOREMOST.get(role))
        if role := _LESSER.get(spelling):
            return role, 2
        if spelling in _APPRAISALS:
            return "price", 3
    return ("price", 4) if _PRICE_PER_AREA.match(key) and quoted_unit(header) else (None, 0)


def usual_role(header: str) -> str | None:
    """The role of a header that could mean nothing else."""
    role, rank = _standing(header)
    return role if rank <= 2 else None


def is_unit_price(header: str) -> bool:
    """Whether it names the sale's own price per unit of area. An official appraisal is not that."""
    return _standing(header) == ("price", 4) and "ประเมิน" not in header


def match_roles(
    source: str, headers: Sequence[str], named: Mapping[str, str], ignore: Sequence[str] = ()
) -> tuple[dict[str, str], dict[str, str]]:
    """The roles that are settled, and a question for each role that has several candidates."""
    roles: dict[str, str] = {}
    for role, wanted in named.items():
        if role not in ROLES:
            raise CompsError(f"There is no column role {role}. {suggest(role, ROLES)}")
        matching = [h for h in headers if h == wanted] or [
            h for h in headers if header_key(h) == header_key(wanted)
        ]
        if not matching:
            raise CompsError(f"{source}: no column {wanted}. {suggest(wanted, headers)}")
        if matching[0] in roles.values():
            raise CompsError(f"{source}: the column {wanted} is named for two roles.")
        roles[role] = matching[0]
    ignored = {header_key(header) for header in ignore}
    free = {
        h: _standing(h) for h in headers if h not in roles.values() and header_key(h) not in ignored
    }
    questions = {}
    for role in (role for role in ROLES if role not in roles):
        ranks = {header: rank for header, (suggested, rank) in free.items() if suggested == role}
        candidates = [header for header, rank in ranks.items() if rank == min(ranks.values())]
        if len(candidates) > 1:
            questions[role] = which_column(source, role, candidates)
        elif candidates:
            roles[role] = candidates[0]
    return roles, questions


def which_column(source: str, role: str, candidates: Sequence[str]) -> str:
    return (
        f"{source}: {' and '.join(candidates)} could each be the {role} column. "
        f'Choose with --column "{role}={candidates[0]}".'
    )


def find_roles(
    source: str, headers: Sequence[str], named: Mapping[str, str], ignore: Sequence[str] = ()
) -> dict[str, str]:
    """Map roles to headers: first those that the user named, then the usual spellings.

    Two candidates are an error, not a guess, except that `sale_id` or `parcel_id` beats other
    ids, and a geometry beats coordinate columns.
    """
    roles, questions = match_roles(source, headers, named, ignore)
    for question in questions.values():
        raise CompsError(question)
    return roles


def missing_column(source: str, headers: Sequence[str], role: str) -> str:
    found = ", ".join(headers[:40]) + (", ..." if len(headers) > 40 else "")
    return f"{source}: no {role} column. Found: {found}. Name it with --column {role}=HEADER."


def require_roles(
    source: str, headers: Sequence[str], roles: Mapping[str, str], needed: Sequence[str]
) -> None:
    for role in needed:
        if role not in roles:
            raise CompsError(missing_column(source, headers, role))
