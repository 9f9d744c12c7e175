"""Which header plays which role."""

from collections.abc import Mapping, Sequence

from comps.errors import CompsError, suggest
from comps.inputs.schema import ROLES, header_key

_USUAL_HEADERS = {
    "sale_id": "transactionid deedid documentnumber listingid listingkey mls# mlsnumber idmutation",
    "parcel_id": "parcel parcelnumber parcelno apn pin pid propertyid uprn idparcelle รหัสทรัพย์ "
    "parid parcelnum accountno accountnumber folio taxid strap",
    "lat": "latitude latdd ละติจูด",
    "lon": "longitude lng long londd ลองจิจูด",
    "date": "saledate solddate datesold soldon dateofsale closedate closingdate transactiondate "
    "saleyear yearsold valuationdate asof datemutation วันที่ วันที่ขาย วันที่ประเมิน",
    "price": "saleprice salesprice soldprice closeprice saleamount pricepaid valeurfonciere ราคา "
    "ราคาขาย",
    "land_area": "",
}
_ROLE_OF = {
    header_key(header): role
    for role, usual in _USUAL_HEADERS.items()
    for header in (role, *usual.split())
}


def usual_role(header: str) -> str | None:
    return _ROLE_OF.get(header_key(header))


def find_roles(source: str, headers: Sequence[str], named: Mapping[str, str]) -> dict[str, str]:
    """Map roles to headers: first those that the user named, then the usual spellings.

    Two candidates are an error, not a guess, except that `sale_id` or `parcel_id` beats other ids.
    """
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
    free = [header for header in headers if header not in roles.values()]
    for role in (role for role in ROLES if role not in roles):
        candidates = [header for header in free if usual_role(header) == role]
        if role.endswith("_id"):
            candidates = [h for h in candidates if header_key(h) == header_key(role)] or candidates
        if len(candidates) > 1:
            raise CompsError(
                f"{source}: {' and '.join(candidates)} could each be the {role} column. "
                f'Choose with --column "{role}={candidates[0]}".'
            )
        if candidates:
            roles[role] = candidates[0]
    return roles


def require_roles(
    source: str, headers: Sequence[str], roles: Mapping[str, str], needed: Sequence[str]
) -> None:
    for role in needed:
        if role not in roles:
            found = ", ".join(headers[:40]) + (", ..." if len(headers) > 40 else "")
            raise CompsError(
                f"{source}: no {role} column. Found: {found}. Name it with --column {role}=HEADER."
            )
