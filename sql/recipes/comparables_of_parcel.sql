-- The stored comparables of one parcel, heaviest first, with the value that they give.
--   parcel: its id. Required.
--   run: a run of comps value. By default, the latest that valued the parcel.
WITH valuation AS (
    FROM valuations
    WHERE parcel_id = coalesce(getvariable('parcel'), error('Name the parcel.'))::VARCHAR
        -- A later build than the current one has been rolled back.
        AND coalesce(run = getvariable('run'), build <= (SELECT build FROM builds WHERE is_current))
    -- An id starts with its time, and that of a roll has "roll-" in front.
    ORDER BY replace(run, 'roll-', '') DESC, subject
    LIMIT 1
)

SELECT
    valuation.run,
    valuation.date AS valuation_date,
    valuation.status,
    valuation.value,
    comparables.* EXCLUDE (run, subject)
FROM valuation
LEFT JOIN comparables USING (run, subject)
ORDER BY rank;
