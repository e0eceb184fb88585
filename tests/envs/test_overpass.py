"""Downloading a map, from a local server."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest

from hetero_tsc import HeteroError, InputError, import_map
from hetero_tsc.maps import overpass
from town import document, town

BOX = "48.9,7.9,49.1,8.1"


@pytest.fixture
def server(monkeypatch):
    """A local stand-in for Overpass that gives its ``replies`` in turn."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            local.requests.append((self.headers["User-Agent"], parse_qs(body)["data"][0]))
            status, content = local.replies.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    monkeypatch.setattr(overpass, "_PAUSE_S", 0.01)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as local:
        local.requests, local.url = [], f"http://127.0.0.1:{local.server_port}/api/interpreter"
        threading.Thread(target=local.serve_forever, args=(0.01,), daemon=True).start()
        yield local
        local.shutdown()


def test_a_box_is_downloaded_after_the_server_was_busy(server, tmp_path):
    server.replies = [(429, b""), (504, b""), (200, document(town()))]
    assert import_map(None, tmp_path / "out", bbox=BOX, overpass_url=server.url).signals == 3
    agent, query = server.requests[-1]
    assert agent.startswith("hetero-tsc/") and f"({BOX})" in query and "[timeout:180]" in query


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ([(429, b"")] * 3, "too many requests"),
        (
            [(400, b"<p><strong>Error</strong>: line 1: parse error</p>")],
            "400: line 1: parse error",
        ),
        ([(200, document([*town(), "<remark>runtime error: timed out</remark>"]))], "timed out"),
        ([(200, document(town())[:-50])], "not a whole map"),
    ],
    ids=range(4),
)
def test_the_servers_errors_are_passed_on(server, tmp_path, replies, message):
    server.replies = list(replies)
    with pytest.raises(HeteroError, match=message):
        import_map(None, tmp_path / "out", bbox=BOX, overpass_url=server.url)
    assert len(server.requests) == len(replies)


def test_a_huge_box_is_not_even_asked_for(server, tmp_path):
    with pytest.raises(InputError, match="limit for a download"):
        import_map(None, tmp_path / "out", bbox="48,7,50,9", overpass_url=server.url)
    assert not server.requests
