"""Small things that many tests need."""

import math

import comps

QUICK = comps.Settings(epochs=12)
TINY = comps.Settings(epochs=3, layers="8")
ROLES = ("sale_id", "parcel_id", "lat", "lon", "date", "price")


def ask(index, sale, **more):
    """Query a sale as a subject, on its own date."""
    question = {
        "parcel": sale.get("parcel_id"),
        "as_of": sale.get("date"),
        "attributes": {name: cell for name, cell in sale.items() if name not in ROLES},
    }
    return index.query(sale["lat"], sale["lon"], **question | more)


def haversine_m(lat_a, lon_a, lat_b, lon_b):
    a, b, east = math.radians(lat_a), math.radians(lat_b), math.radians(lon_b - lon_a)
    half = math.sin((b - a) / 2) ** 2 + math.cos(a) * math.cos(b) * math.sin(east / 2) ** 2
    return 2 * 6_371_008.8 * math.asin(math.sqrt(half))


def errors(index, sales, **options):
    """Absolute percentage errors of the sales, valued without their prices."""
    valued = index.value(sales.drop("price"), store=False, **options)
    return (valued["value"] / sales["price"] - 1).abs()
