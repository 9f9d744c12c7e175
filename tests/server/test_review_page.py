import pytest
from awkward import MARKUP
from browsing import OVERFLOWING
from playwright.sync_api import expect
from towns import haversine_m

PARCEL = "P000007"


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def shows(page, answer):
    expect(page.locator("#value")).to_have_text(f"{answer.value:,.0f}")
    expect(page.locator(".summary bdi")).to_have_text([comp["sale_id"] for comp in answer.comps])
    expect(page.locator("#sheet")).to_have_attribute("aria-busy", "false")
    return answer


def test_the_value_follows_each_edit(visit, served, index):
    page, question = visit(f"http://{served}/"), {"parcel": PARCEL}
    enter(page, "Parcel", PARCEL)
    first = shows(page, index.query(**question))

    enter(page, "living_m2", "260")
    question["attributes"] = {"living_m2": 260}
    larger = shows(page, index.query(**question))
    moved = f"{larger.value / first.value - 1:+.2%} from {first.value:,.0f}"
    expect(page.locator("#moved")).to_have_text(moved)

    best, last = (larger.comps[at]["sale_id"] for at in (0, -1))
    page.get_by_label(f"Exclude {best}").click()
    shows(page, index.query(**question, exclude=[best]))
    page.get_by_label(f"Pin {last}").click()
    enter(page, "Pin a sale by id", "S000005")
    page.get_by_label("Match wall").check()
    page.get_by_label(f"Undo {best}").click()
    question["match"] = ["wall"]
    shows(page, index.query(**question, pin=[last, "S000005"]))

    page.get_by_label("Use only the pinned").check()
    own = shows(page, index.query(**question, own=[last, "S000005"]))
    with page.expect_download() as download:
        page.get_by_text("Save report").click()
    assert download.value.path().read_text(encoding="utf-8") == index.report(own)

    enter(page, "Parcel", "P000008")
    shows(page, index.query(parcel="P000008", match=["wall"]))


def test_a_click_on_a_comparable_values_that_spot(visit, served, index):
    page = visit(f"http://{served}/", viewport={"width": 1300, "height": 1100})
    page.locator(".map").click()
    expect(page.locator("#value")).to_be_visible()

    def point():
        return [float(page.input_value(f"[name={name}]")) for name in ("lat", "lon")]

    comp = shows(page, index.query(*point())).comps[-1]
    page.locator(".halo ~ circle").last.click(force=True)
    assert haversine_m(*point(), comp["lat"], comp["lon"]) < 5
    shows(page, index.query(*point()))


def test_a_slip_is_explained_and_the_old_sheet_cannot_be_filed(visit, served, index):
    page = visit(f"http://{served}/")
    enter(page, "Parcel", PARCEL)
    shows(page, index.query(parcel=PARCEL))
    for label, text, message in (("wall", "brik", "brick?"), ("How many", "ten", "comparables")):
        enter(page, label, text)
        expect(page.get_by_role("alert")).to_contain_text(message)
        expect(page.get_by_text("Print")).to_be_disabled()
        enter(page, label, "")
        expect(page.get_by_text("Print")).to_be_enabled()


def test_printing_leaves_out_the_controls(visit, printed, served, index):
    page = visit(f"http://{served}/")
    enter(page, "Parcel", PARCEL)
    answer = shows(page, index.query(parcel=PARCEL))
    sheets = printed(page, "Letter")
    assert all(comp["sale_id"] in sheets[0] for comp in answer.comps)
    assert "Exclude" not in sheets[0] and "Save report" not in sheets[0]


@pytest.mark.parametrize("width", [375, 1300])
def test_markup_stays_text_behind_a_token(visit, start, awkward, width):
    token = "made-up-for-these-tests"
    login, screen = {"username": "", "password": token}, {"width": width, "height": 900}
    page = visit(f"http://{start(awkward, token)}/", http_credentials=login, viewport=screen)
    parcel = awkward.sql("SELECT min(parcel_id) FROM parcels").item()
    enter(page, "Parcel", parcel)
    page.get_by_label("Method").select_option("adjusted")
    enter(page, "<u>zone</u>", MARKUP)
    question = {"parcel": parcel, "attributes": {"<u>zone</u>": MARKUP}, "method": "adjusted"}
    sale = shows(page, awkward.query(**question)).comps[0]["sale_id"]
    page.get_by_label(f"Exclude {sale}").click()
    shows(page, awkward.query(**question, exclude=[sale]))
    assert sale in page.inner_text("#judged") and MARKUP in page.inner_text(".facts")
    assert page.locator("img, u").count() == 0 and page.evaluate(OVERFLOWING) == []


def test_the_api_page_needs_no_outside_host(visit, served):
    page = visit(f"http://{served}/")
    page.get_by_role("link", name="API").click()
    expect(page.locator("main")).to_contain_text("POST /query")
    expect(page.locator("#Question ~ table").first).to_contain_text("max_age_days")
