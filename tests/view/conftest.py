import io
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update",
]  # fmt: skip


@pytest.fixture
def tile_server(monkeypatch):
    """A server of green and cyan tiles, with its `url` and the (z, x, y) it was `asked` for."""

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            tile, is_tile = io.BytesIO(), self.path.endswith(".png")
            if is_tile:
                z, x, y = map(int, self.path[:-4].split("/")[-3:])
                server.asked.append((z, x, y))
                Image.new("RGB", (256, 256), (0, 255, 255 * ((x + y) % 2))).save(tile, "png")
            self.send_response(200 if is_tile else 404)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.end_headers()
            self.wfile.write(tile.getvalue())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        server.asked, server.url = (
            [],
            f"http://127.0.0.1:{server.server_port}/{{z}}/{{x}}/{{y}}.png",
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        leave = pytest.fail if os.environ.get("GEOTRAJ_REQUIRE_BROWSER") else pytest.skip
        leave("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)
