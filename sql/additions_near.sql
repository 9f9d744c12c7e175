-- The detected additions in the box around each of some places, the latest run first.
SELECT place.number, run, class, capture_date, area_m2, geometry
FROM read_parquet($additions, hive_partitioning = false, union_by_name = true) AS addition
JOIN (
    SELECT unnest(range(len($lat))) AS number, unnest($lat) AS lat, unnest($lon) AS lon
) AS place
    ON addition.lat BETWEEN place.lat - $reach_deg AND place.lat + $reach_deg
WHERE abs((addition.lon - place.lon + 540) % 360 - 180) * cos(radians(place.lat)) <= $reach_deg
ORDER BY run DESC, class, addition.lat, addition.lon
