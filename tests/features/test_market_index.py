import numpy as np
import pytest

from comps.features.market_index import HORIZON_DAYS, fit_market_index

RANDOM = np.random.default_rng(0)
DAY = RANDOM.integers(0, 1500, 6000)
NOISE = RANDOM.normal(0, 0.12, len(DAY))


def test_it_follows_a_market_that_turns_and_forecasts_the_fall():
    def truth(day):
        return 0.3 - 0.0003 * np.abs(day - 1000)

    market, days = fit_market_index(DAY, truth(DAY) + NOISE), np.arange(0, 1500, 50)
    assert market.level_on(days) == pytest.approx(truth(days), abs=0.025)
    assert market.level_on(1680) < market.level_on(1499) - 0.02


def test_the_forecast_stops_at_the_horizon_while_doubt_keeps_growing():
    market = fit_market_index(DAY, 0.0003 * DAY + NOISE)
    days = 1500 + np.array([0, HORIZON_DAYS, 10 * HORIZON_DAYS])
    now, horizon, far = market.level_on(days)
    assert now + 0.08 < horizon == far < now + 0.0003 * HORIZON_DAYS * 1.2
    assert (np.diff(market.doubt_on(days)) > 0.01).all()


def test_absurd_prices_in_the_last_week_do_not_move_it():
    spoiled = NOISE + 2.3 * (DAY == 1499)
    clean, moved = (fit_market_index(DAY, excess).level_on(1530) for excess in (NOISE, spoiled))
    assert moved == pytest.approx(clean, abs=0.01)


def test_sales_of_one_day_give_a_flat_index():
    market = fit_market_index(np.zeros(3, int), np.array([0.1, 0.2, 0.9]))
    assert market.level_on(np.array([-5, 0, 900])).tolist() == [0.2] * 3
