-- The columns of one parcel that are carried for display only, such as an address.
SELECT COLUMNS(lambda name: list_contains($names, name))
FROM read_parquet($parcels, hive_partitioning = false)
WHERE parcel_id = $parcel_id
LIMIT 1
