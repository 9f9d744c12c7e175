"""Web imagery, against a server on loopback."""

import base64
import hmac
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import polars as pl
import pytest
from PIL import Image
from towns import TINY

import comps
from comps.imagery import google, web
from comps.imagery.chips import Place
from comps.imagery.looks import embedder_for
from comps.imagery.surveys import find_imagery

KEY = "s3cret-value"
PLACES = [Place(41.2 + 0.01 * n, -96.6, None, 0) for n in range(3)]


def picture(pixels):
    Image.fromarray(pixels.astype(np.uint8)).save(file := BytesIO(), "PNG")
    return file.getvalue()


PHOTO = picture(np.random.default_rng(0).integers(0, 255, (256, 256, 3)))


@pytest.fixture
def server(monkeypatch):
    """Set `reply` to a function of the request's number. `asked` lists the paths."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with counting:
                running.asked.append(self.path)
                status, body = running.reply(len(running.asked))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    running, counting = ThreadingHTTPServer(("127.0.0.1", 0), Handler), threading.Lock()
    running.asked, running.reply = [], lambda _: (200, PHOTO)
    running.url = f"http://127.0.0.1:{running.server_port}"
    running.tiles = running.url + "/{z}/{x}/{y}.png?key={key}"
    monkeypatch.setattr(web, "_FIRST_WAIT_S", 0.001)
    monkeypatch.setattr(google, "ENDPOINT", f"{running.url}/maps/api/staticmap")
    monkeypatch.setenv("COMPS_TILE_KEY", KEY)
    monkeypatch.setenv("GOOGLE_MAPS_API_KEY", KEY)
    threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
    yield running
    running.shutdown()
    running.server_close()


def chips(source, root, max_requests=None, maps=()):
    imagery = find_imagery(source, maps, max_requests)
    embedder = embedder_for(imagery, comps.Settings(), [], root, "")
    embedder.download(PLACES)
    return [embedder.chip(place, embedder.views[0]) for place in PLACES]


def test_requests_are_counted_before_any_is_made(server, tmp_path):
    with pytest.raises(comps.RefusedError, match=r"--max-requests \d+") as refusal:
        chips(server.tiles, tmp_path, max_requests=1)
    assert server.asked == []
    count = int(str(refusal.value).split()[-1].rstrip("."))
    assert all(chip is not None for chip in chips(server.tiles, tmp_path, count))
    assert len(server.asked) == count


def test_a_busy_server_is_asked_again(server, tmp_path):
    server.reply = lambda number: (429 if number % 2 else 503, b"") if number < 5 else (200, PHOTO)
    assert all(chip is not None for chip in chips(server.tiles, tmp_path))


def test_a_run_that_fails_resumes_and_no_key_is_left_anywhere(server, tmp_path, capsys):
    server.reply = lambda number: (200, PHOTO) if number <= 2 else (403, KEY.encode())
    with pytest.raises(comps.CompsError, match="status 403") as failure:
        chips(server.tiles, tmp_path)
    fetched = server.asked[:2]
    server.asked, server.reply = [], lambda _: (200, PHOTO)
    chips(server.tiles, tmp_path)
    assert all(KEY in path for path in fetched) and not set(fetched) & set(server.asked)
    server.asked = []
    chips(server.tiles, tmp_path, max_requests=0)
    assert server.asked == []
    stored = b"".join(p.name.encode() + p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())
    assert KEY not in str(failure.value) + capsys.readouterr().err and KEY.encode() not in stored


@pytest.mark.parametrize("reply", [(404, b""), (200, picture(np.full((256, 256, 3), 204)))])
def test_a_missing_or_placeholder_tile_is_not_an_image(reply, server, tmp_path):
    server.reply = lambda _: reply
    assert chips(server.tiles, tmp_path) == [None] * 3


def test_an_error_page_is_not_an_image(server, tmp_path):
    server.reply = lambda _: (200, b"<html>Quota exceeded</html>")
    with pytest.raises(comps.CompsError, match="something other than an image"):
        chips(server.tiles, tmp_path)


def test_a_key_written_into_the_url_is_refused_without_being_repeated(server):
    with pytest.raises(comps.CompsError, match="COMPS_TILE_KEY") as refusal:
        find_imagery(server.tiles.replace("{key}", KEY), (), None)
    assert KEY not in str(refusal.value)


def test_google_is_asked_as_its_documentation_says(server, tmp_path, monkeypatch):
    monkeypatch.setenv("GOOGLE_MAPS_SIGNING_SECRET", base64.urlsafe_b64encode(b"signing").decode())
    assert all(chip is not None for chip in chips("google", tmp_path, maps="google:roadmap"))
    queries = [dict(parse_qsl(urlsplit(path).query)) for path in server.asked]
    assert sorted(query["maptype"] for query in queries) == ["roadmap"] * 3 + ["satellite"] * 3
    wanted = {"center": "41.200000,-96.600000", "zoom": "19", "size": "640x640", "key": KEY}
    assert any(wanted.items() <= query.items() for query in queries)
    signed, signature = server.asked[0].split("&signature=")
    assert base64.urlsafe_b64decode(signature) == hmac.digest(b"signing", signed.encode(), "sha1")


def test_without_a_key_nothing_is_sent(server, tmp_path, monkeypatch):
    monkeypatch.delenv("GOOGLE_MAPS_API_KEY")
    with pytest.raises(comps.CompsError, match="GOOGLE_MAPS_API_KEY"):
        chips("google", tmp_path)
    assert server.asked == []


def test_an_open_index_stops_buying_at_the_builds_limit(server, encoder, tmp_path):
    def photo(number):
        return 200, picture(np.random.default_rng(number).integers(0, 255, (64, 64, 3)))

    server.reply, sales = photo, comps.generate_town(55).sales.drop("parcel_id")
    settings = replace(TINY, encoder=encoder, image_px="32")
    comps.build_index(sales, images="google", index=tmp_path, settings=settings)
    comps.build_index(sales, images="google", index=tmp_path, settings=settings, max_requests=2)
    index, server.asked = comps.Index(tmp_path), []
    points = [(sales["lat"][0] + 0.001 * step, sales["lon"][0]) for step in (1, 2, 3, 1)]
    answers = [index.query(*point) for point in points]
    assert len(server.asked) == 2 and all(answer.value for answer in answers)
    assert [answer.subject["has_image"] for answer in answers] == [True, True, False, True]
    assert "pass the 2 web requests" in answers[2].notes[-1]
    subjects = pl.DataFrame(points, ["lat", "lon"], orient="row")
    with pytest.raises(comps.RefusedError):
        index.value(subjects, store=False)
    assert index.value(subjects, store=False, max_requests=1)["has_image"].all()


@pytest.mark.parametrize("start", ["2024-6-30=https", "htps", "HTTPS"])
def test_a_mistyped_address_is_refused_without_being_repeated(start):
    with pytest.raises(comps.CompsError) as refusal:
        find_imagery(start + "://127.0.0.1/{z}/{x}/{y}.png?key=" + KEY, (), None)
    assert KEY not in str(refusal.value)


def test_a_signing_secret_that_was_cut_short_is_named(server, tmp_path, monkeypatch):
    monkeypatch.setenv("GOOGLE_MAPS_SIGNING_SECRET", "c2lnb")
    with pytest.raises(comps.CompsError, match="GOOGLE_MAPS_SIGNING_SECRET is not base64"):
        chips("google", tmp_path)
