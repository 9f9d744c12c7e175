-- Which of the sales that FAISS proposed may be comparables, and how each differs from its subject.
-- The last line of the column list takes one expression from differences.sql for each attribute.
SELECT
    proposed.pair,
    2 * $earth_radius_m * asin(least(1, sqrt(
        (subject.x - sale.x) * (subject.x - sale.x)
        + (subject.y - sale.y) * (subject.y - sale.y)
        + (subject.z - sale.z) * (subject.z - sale.z)
    ) / (2 * $earth_radius_m))) AS distance_m,
    abs(subject.day - sale.day) AS days_apart,
    {differences}
FROM proposed
JOIN proposed_sales AS sale USING (sale_number)
JOIN subjects AS subject USING (subject_number)
-- There is no radius for the sales that an appraiser has pinned, and then no rule applies.
WHERE $radius_m::DOUBLE IS NULL OR (
    distance_m <= $radius_m
    AND sale.day < subject.before_day
    -- Only the parcel's latest sale before that day, so that a parcel appears once.
    AND subject.before_day <= sale.next_day
    AND sale.parcel_key <> subject.parcel_key
)
