-- The parcels whose value moved most between two rolls of comps build-index --value-roll.
--   top: how many to list. By default, 20.
--   run: the later roll. By default, the latest.
--   since: the earlier roll. By default, the one before.
WITH rolls AS (
    SELECT DISTINCT run
    FROM valuations
    -- A later build than the current one has been rolled back.
    WHERE starts_with(run, 'roll-') AND build <= (SELECT build FROM builds WHERE is_current)
),

later AS (
    FROM valuations
    WHERE run = coalesce(getvariable('run'), (SELECT max(run) FROM rolls))
),

earlier AS (
    FROM valuations
    WHERE run = coalesce(
        getvariable('since'), (SELECT max(run) FROM rolls WHERE run < (SELECT max(run) FROM later))
    )
)

SELECT
    parcel_id,
    later.lat,
    later.lon,
    earlier.value AS earlier_value,
    later.value,
    round(100 * (later.value / earlier.value - 1), 2) AS change_percent,
    later.value NOT BETWEEN earlier.low AND earlier.high AS left_its_range,
    earlier.run AS since,
    later.run
FROM later
JOIN earlier USING (parcel_id)
WHERE later.value <> earlier.value
-- By ratio, so that halving ranks with doubling.
ORDER BY abs(ln(later.value / earlier.value)) DESC, parcel_id
LIMIT coalesce(getvariable('top')::BIGINT, 20);
