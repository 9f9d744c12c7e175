import base64
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
from towns import QUICK

import comps
import comps.cli.serve
from comps.server import messages
from comps.server.guard import MOST_BODY_BYTES
from comps.store.layout import BUILDS, make_current

QUESTION = {"parcel": "P000007"}
TOKEN = "made-up-for-these-tests"


def send(address, path, body=None, **headers):
    """The status, and the body, which is parsed if it is JSON."""
    body = json.dumps(body) if isinstance(body, dict) else body
    headers = {"Content-Type": "application/json"} | headers
    with closing(HTTPConnection(address)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        reply = connection.getresponse()
        text = reply.read().decode()
    return reply.status, json.loads(text) if "json" in reply.headers["content-type"] else text


def test_the_endpoint_gives_the_python_answer(served, index):
    question = QUESTION | {"attributes": {"living_m2": 150}, "pin": ["S000005"], "radius_m": 900.0}
    status, answer = send(served, "/query", question)
    assert status == 200 and answer == index.query(**question).to_dict()
    assert send(served, "/query", answer["question"]) == (200, answer)
    assert send(served, "/report", question) == (200, index.report(index.query(**question)))
    assert send(served, "/query", {"lat": 0, "lon": 0})[1]["status"] == "no_comparables"


def test_the_openapi_document_describes_what_is_sent(served):
    answer, document = send(served, "/query", QUESTION)[1], send(served, "/openapi.json")[1]
    assert messages.Answer.model_validate(answer).model_dump() == answer
    schemas = document["components"]["schemas"]
    assert list(schemas["Answer"]["properties"]) == list(answer)
    assert set(document["paths"]) == {"/query", "/report", "/index"}


def test_the_index_route_names_no_file(served, index):
    status, facts = send(served, "/index")
    assert status == 200 and facts["build"] == index.info()["build"]
    assert "brick" in facts["attributes"][-1]["levels"] and "/" not in json.dumps(facts)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({}, "Say where the subject is"),
        ({"lat": "north", "lon": 0}, "lat: "),
        ('{"lat": NaN, "lon": 0}', "lat: "),
        ("{", "The body: "),
        ("[]", "The body: "),
        ('{"parcel": "\\ud800"}', "parcel: "),
        ('{"parcel": "P000007", "pin": ["\\ud800"]}', "pin: "),
        (QUESTION | {"attributes": {"wal": "brick"}}, "Did you mean wall?"),
        (QUESTION | {"attributes": {"wall": ["brick"]}}, "attributes.wall: "),
        (QUESTION | {"as_of": "soon"}, "not a date"),
        (QUESTION | {"comparables": 10**30}, "from 1 to 100"),
        (QUESTION | {"image": "subject.png"}, "image: Extra inputs"),
    ],
    ids=str,
)
def test_a_mistaken_question_is_explained(served, body, message):
    status, reply = send(served, "/query", body)
    assert status == 422 and message in reply["error"]


@pytest.mark.parametrize("path", ["/sql", "/comps.duckdb", "/review.js/../review.css"])
def test_nothing_else_is_served(served, path):
    assert send(served, path)[0] == 404


def test_a_large_request_is_refused_chunked_or_not(served):
    fitting = json.dumps(QUESTION).ljust(MOST_BODY_BYTES).encode()
    for body, status in ((fitting, 200), (fitting + b" ", 413)):
        assert send(served, "/query", body)[0] == status
        assert send(served, "/query", iter([body[:40_000], body[40_000:]]))[0] == status


def test_a_form_from_another_site_is_refused(served):
    assert send(served, "/query", QUESTION, **{"Content-Type": "text/plain"})[0] == 415


def test_without_a_token_only_loopback_names_are_answered(served):
    for host in ("localhost:8000", "LOCALHOST", "127.0.0.1", "[::1]:80"):
        assert send(served, "/index", Host=host)[0] == 200
    for host in ("site.example", "127.0.0.1.site.example", "localhost.example:80", "[", ""):
        assert send(served, "/index", Host=host)[0] == 421


def test_a_token_guards_every_route_and_is_never_written(start, index, capfd):
    address, basic = start(index, TOKEN), base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    for path in ("/", "/docs", "/openapi.json", "/index", "/review.js", f"/?token={TOKEN}"):
        assert send(address, path)[0] == 401
    for wrong in ("Bearer", f"Bearer {TOKEN}x", f"Token {TOKEN}", "Basic !", "Bearer é", "Basic é"):
        assert send(address, "/query", QUESTION, Authorization=wrong)[0] == 401
    for right in (f"Bearer {TOKEN}", f"Basic {basic}"):
        assert send(address, "/query", QUESTION, Authorization=right, Host="avm.example")[0] == 200
    assert TOKEN not in "".join(capfd.readouterr())


def test_the_command_refuses_an_unsafe_or_impossible_start(cli, index_path, monkeypatch):
    def refusal(*words):
        return cli("serve", "--index", index_path, *words, code=1).stderr

    monkeypatch.delenv("COMPS_TOKEN", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --host or --port" in refusal("--port", taken.getsockname()[1])
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It would listen."))
    assert "a token is needed" in refusal("--host", "0.0.0.0")
    monkeypatch.setenv("COMPS_TOKEN", "hunter2")
    assert "at least 16" in (said := refusal()) and "hunter2" not in said
    monkeypatch.setattr(comps.cli.serve, "find_spec", lambda _: None)
    assert "pip install '.[serve]'" in refusal()


def test_eight_clients_see_a_swap_and_no_error(start, own_index, town, known):
    """benchmarks/serving.py keeps them asking during the whole rebuild, which takes longer."""
    address, everyone = start(comps.Index(own_index)), threading.Barrier(8, timeout=60)
    old = send(address, "/query", QUESTION)[1]["build"]
    sales = known.head(1995)
    new = comps.build_index(sales, parcels=town.parcels, index=own_index, settings=QUICK)["build"]

    def client(_):
        seen = []
        while len(seen) < 200 and (200, old) not in seen:
            status, answer = send(address, "/query", QUESTION)
            seen.append((status, answer.get("build")))
            if len(seen) == 1 and everyone.wait() == 0:
                make_current(own_index, BUILDS, old)
        return list(dict.fromkeys(seen))

    with ThreadPoolExecutor(8) as clients:
        assert list(clients.map(client, range(8))) == [[(200, new), (200, old)]] * 8


def test_a_damaged_index_is_reported_without_its_path(start, own_index):
    address = start(comps.Index(own_index))
    next(own_index.glob("builds/*/arrays.bin")).write_bytes(b"")
    status, reply = send(address, "/query", QUESTION)
    assert status == 503 and "damaged" in reply["error"] and "/" not in reply["error"]
