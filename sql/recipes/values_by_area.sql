-- How many subjects each area has, and what they are worth.
--   area: a column of the parcels table, such as a postcode. By default, h3_cell.
--   run: a run of comps value, or a roll. By default, the latest roll, or else the latest run.
WITH areas AS (
    SELECT parcel_id, COLUMNS([coalesce(getvariable('area'), 'h3_cell')]) AS area FROM parcels
)

SELECT
    area,
    count(*) AS subjects,
    count(value) AS valued,
    round(median(value), 2) AS median_value,
    round(quantile_cont(value, 0.1), 2) AS tenth_percentile,
    round(quantile_cont(value, 0.9), 2) AS ninetieth_percentile,
    round(sum(value), 2) AS total_value,
    round(median(value_per_area), 2) AS median_value_per_area,
    round(median(fsd), 4) AS median_fsd,
    run
FROM valuations
-- A subject that is no known parcel is counted under a NULL area.
LEFT JOIN areas USING (parcel_id)
WHERE run = coalesce(
    getvariable('run'),
    (
        SELECT arg_max(run, (starts_with(run, 'roll-'), run))
        FROM valuations
        -- A later build than the current one has been rolled back.
        WHERE build <= (SELECT build FROM builds WHERE is_current)
    )
)
GROUP BY area, run
ORDER BY area;
