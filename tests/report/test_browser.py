"""The report in a real browser."""

import json
import os
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mcpbench.report import render
from tests.report.cases import Page, everything

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --virtual-time-budget=3000"
POLICY = re.compile(r'<meta http-equiv="Content-Security-Policy"[^>]*>')

# Runs in a page that holds the report in frames of two widths, and leaves what it measured as that page's text.
MEASURE = """
onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
  const box = node => node.getBoundingClientRect();
  const overlap = (a, b) =>
    a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 2 && b.top < a.bottom - 2;
  const clashes = [];
  for (const figure of all(".chart, .axis")) {
    const labels = [...figure.querySelectorAll("text, span")];
    labels.forEach((label, index) => {
      const outside = box(label).right > box(figure).right + 1 || box(label).left < box(figure).left - 1;
      if (outside && figure.matches(".chart")) clashes.push([label.textContent, "the edge"]);
      for (const other of labels.slice(index + 1))
        if (overlap(box(label), box(other))) clashes.push([label.textContent, other.textContent]);
    });
  }
  return {clashes, charts: all(".chart").length, verdictEnd: box(page.querySelector("#verdict")).bottom,
          boardOverflow: all("#leaderboard .scroll").map(node => node.scrollWidth - node.clientWidth)[0],
          overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth};
}));
"""


@pytest.fixture(scope="module")
def chromium():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found and not os.environ.get("CI"):
        pytest.skip("Chromium is not on PATH")
    assert found, "CI needs Chromium on PATH"
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    return [found, *FLAGS.split(), *(["--no-sandbox"] if as_root else [])]


@pytest.fixture(scope="module")
def large():
    names = [f"gradient_boosting_depth_{index}" for index in range(30)]
    return render(*everything(names, [f"feature_{index}" for index in range(500)]))[0]


@pytest.fixture
def server():
    """Serves its `pages` on loopback."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = site.pages.get(self.path, "").encode()
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.pages, site.url = {}, f"http://127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield site
        site.shutdown()


def visit(chromium, url, folder):
    """The page's final HTML, and the addresses that it asked for according to the browser's own network log."""
    log = folder / "network.json"
    # No name resolves, so neither a faulty page nor the browser itself can leave this machine.
    private = [f"--user-data-dir={folder}", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    command = [*chromium, *private, f"--log-net-log={log}", "--dump-dom", url]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=300).stdout
    events = [event.get("params", {}) for event in json.loads(log.read_text())["events"]]
    # What the browser asks for on its own account, and the visit itself, have no initiating origin.
    asked = {
        event["url"]
        for event in events
        if "url" in event and event.get("initiator", "not an origin") != "not an origin"
    }
    return dom, asked


def test_the_page_makes_no_network_request(chromium, large, server, tmp_path):
    # The page's security policy would block a stray request and so hide it. It must make none even without that.
    unguarded, policies = POLICY.subn("", large)
    assert policies == 1
    image = f"{server.url}/pixel.png"
    pages = {"report": unguarded, "control": unguarded.replace("<main>", f'<main><img src="{image}">')}
    asked = {}
    for name, html in pages.items():
        (tmp_path / name).mkdir()
        server.pages[f"/{name}"] = html
        dom, asked[name] = visit(chromium, f"{server.url}/{name}", tmp_path / name)
        assert "How good" in Page(dom).sections["verdict"]
    assert asked == {"report": set(), "control": {image}}


def test_thirty_algorithms_and_500_features_are_legible(chromium, large, server, tmp_path):
    frames = "".join(f'<iframe src="/report" width="{width}" height="800"></iframe>' for width in (1280, 390))
    server.pages |= {"/report": large, "/frames": f"<script>{MEASURE}</script><body>{frames}"}
    dom, _ = visit(chromium, f"{server.url}/frames", tmp_path)
    wide, narrow = json.loads(dom[dom.index("<body>") + 6 : dom.index("</body>")])
    assert wide["charts"] == 5
    assert wide["clashes"] == narrow["clashes"] == []
    assert wide["overflow"] == narrow["overflow"] == 0
    assert wide["boardOverflow"] == narrow["boardOverflow"] == 0
    assert wide["verdictEnd"] < 800
    assert len(large.encode()) < 1_000_000
    assert "feature_499" in Page(large).sections["features"]
