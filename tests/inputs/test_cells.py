from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from comps.inputs.cells import category_key, decimal_mark, parse_date, parse_number


@pytest.mark.parametrize(
    ("text", "decimal", "number"),
    [
        ("$1,250,000", ".", 1_250_000),
        ("1.250.000,50 €", ".", 1_250_000.5),
        ("1\u00a0250\u202f000", ".", 1_250_000),
        ("1'250'000.25", ",", 1_250_000.25),
        ("12,50,000", ".", 1_250_000),
        ("1,500", ".", 1500),
        ("1,500", ",", 1.5),
        ("0,500", ".", 0.5),
        ("2,5", ".", 2.5),
        ("(300)", ".", -300),
        ("\u22124.5", ".", -4.5),
        ("1.2E+06", ".", 1_200_000),
        ("๑๒๓ บาท", ".", 123),
        ("three", ".", None),
        ("1,2,3", ".", None),
        ("3-4", ".", None),
        ("1e999", ".", None),
    ],
)
def test_numbers_as_people_write_them(text, decimal, number):
    assert parse_number(text, decimal) == number


@given(st.integers(-(10**12), 10**12))
def test_grouped_amounts_read_back_in_either_convention(cents):
    english = f"{cents / 100:,.2f}"
    german = english.translate(str.maketrans(",.", ".,"))
    assert parse_number(english, ",") == parse_number(german, ".") == cents / 100
    assert (decimal_mark(english), decimal_mark(german)) == (".", ",")


@pytest.mark.parametrize(
    "text",
    [
        *("2021-10-20", "2021/10/20", "20211020", "20211020T000000", "2021-10-20T23:10:00Z"),
        *("20/10/2021", "20.10.21", "20 Oct 2021", "October-20-2021", "Oct 20th, 2021"),
        *("20-Oct-21", "Wednesday, October 20, 2021", "20/10/2021 3:15 PM", "44489", "20/10/2564"),
    ],
)
def test_spellings_of_one_date(text):
    assert parse_date(text, day_first=True) == date(2021, 10, 20)


def test_a_bare_month_or_year_is_its_middle():
    assert parse_date("2021", day_first=False) == date(2021, 7, 1)
    for text in ("2021-03", "03/2021", "March 2021"):
        assert parse_date(text, day_first=False) == date(2021, 3, 15)


@pytest.mark.parametrize("text", ["2021-02-30", "soon", "12", "0000-00-00", "1/2", "9999-12-31"])
def test_what_is_no_date(text):
    assert parse_date(text, day_first=True) is None


@given(st.text(max_size=30))
def test_no_text_makes_a_parser_raise(text):
    assert isinstance(parse_number(text), float | None)
    assert isinstance(parse_date(text, day_first=True), date | None)


def test_categories_match_across_case_spacing_and_number_format():
    assert category_key(" Red  BRICK") == category_key("red brick") != category_key("redbrick")
    assert category_key("02134") == category_key("2134.0")
    assert category_key("TRUE") == category_key("y")
