"""`comps serve`: a review page and a JSON endpoint over one warm index."""

TOKEN_VARIABLE = "COMPS_TOKEN"
