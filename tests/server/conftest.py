import threading
from contextlib import ExitStack, contextmanager

import pytest

from comps.server.listening import listen, make_server


@contextmanager
def running(index, token):
    with listen("127.0.0.1", 0, token) as listener:
        server = make_server(index, token)
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def start():
    """Serve an index on a free port of loopback, and give its host and port."""
    with ExitStack() as servers:
        yield lambda index, token=None: servers.enter_context(running(index, token))


@pytest.fixture(scope="module")
def served(index):
    with running(index, None) as address:
        yield address
