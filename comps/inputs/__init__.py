"""Files and frames as users have them, turned into checked sales, parcels and subjects."""
