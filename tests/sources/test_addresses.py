"""Web servers of every kind, and addresses whose host matters."""

import itertools
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import fsspec
import pandas as pd
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import mcpbench
from mcpbench.commands.run.job import prepare
from mcpbench.errors import InputError, RunError
from mcpbench.sources.local_copy import LocalCopy
from tests.sources.test_frames import staged
from tests.sources.test_source import opened, refusal
from tests.support.cutting import assert_same, blocks_of, people, write

RANGED = ("ranges", "busy")


@pytest.fixture
def server(tmp_path):
    """Serves `tmp_path`. The first folder of an address says how: ranges, whole, endless (with no length) or cut.

    A status in its place is all that is ever answered. Under `busy`, two of three requests get 429 or 503.
    """
    turns = itertools.cycle([429, 503, None])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            _, how, name = urlsplit(self.path).path.split("/", 2)
            if status := next(turns) if how == "busy" else how.isdigit() and int(how):
                self.send_response(status)
                self.send_header("Retry-After", "0")
                return self.end_headers()
            if not (tmp_path / name).is_file():
                return self.send_error(404)
            content = (tmp_path / name).read_bytes()
            asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")) if how in RANGED else None
            self.send_response(206 if asked else 200)
            if asked:
                content = content[int(asked[1]) : int(asked[2]) + 1]
            if how != "endless":
                self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content[:100] if how == "cut" else content)

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as started:
        threading.Thread(target=started.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{started.server_port}"
        started.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["t.parquet", "t.csv.gz"])
def test_a_file_on_any_web_server_is_read(tmp_path, server, name):
    expected = blocks_of(write(tmp_path / "t.parquet", people()))
    people().to_pandas().to_csv(tmp_path / "t.csv.gz", index=False)
    for url in (f"ranges/{name}", f"whole/{name}", f"endless/{name}", f"ranges/{name}?download=true"):
        job = prepare(f"{server}/{url}", {"target": "y"})
        assert job.title == "t" and isinstance(job.source, LocalCopy) == (url != f"ranges/{name}")
        assert_same(staged(f"{server}/{url}", tmp_path)[1], expected)


@pytest.mark.parametrize(("name", "writer"), [("s.xlsx", "to_excel"), ("s.feather", "to_feather"), ("s.csv", "to_csv")])
def test_scores_on_a_server_that_gives_no_ranges_are_read(tmp_path, server, name, writer):
    scores = pd.DataFrame({"forest": [0.81, 0.84, 0.83], "tree": [0.75, 0.77, 0.72]})
    getattr(scores, writer)(tmp_path / name)
    means = mcpbench.analyze(f"{server}/whole/{name}", higher_is_better=True).summary["means"]
    assert means == pytest.approx(scores.mean().to_dict())


def test_a_failed_download_is_one_line(tmp_path, server):
    write(tmp_path / "t.parquet", people())
    (tmp_path / "page.parquet").write_text("<html>Sign in</html>")
    assert refusal(f"{server}/whole/other.parquet") == f"{server}/whole/other.parquet does not exist."
    with pytest.raises(RunError, match=r"The connection to .* failed"):
        opened(f"{server}/cut/t.parquet")
    assert refusal(f"{server}/whole/page.parquet").startswith(f"{server}/whole/page.parquet is not a Parquet file")
    with pytest.raises(InputError, match="signed"):
        prepare(f"{server}/whole/t.parquet?download=true&token=abc", {"target": "y"})


def test_a_busy_server_is_asked_again(tmp_path, server):
    expected = blocks_of(write(tmp_path / "t.parquet", people()))
    for ending in ("", "?download=true"):
        assert_same(staged(f"{server}/busy/t.parquet{ending}", tmp_path)[1], expected)


@pytest.mark.parametrize("status", [429, 503])
def test_a_server_that_stays_busy_is_not_bad_input(server, status):
    for name in ("t.parquet", "t.csv?download=true", "folder/", "v1.metadata.json"):
        with pytest.raises(RunError, match=f"HTTP status {status}"):
            prepare(f"{server}/{status}/{name}", {"target": "y"})
    with pytest.raises(RunError, match=f"HTTP status {status}"):
        mcpbench.analyze(f"{server}/{status}/scores.csv")
    with pytest.raises(InputError, match="Cannot download"):
        prepare(f"{server}/403/t.parquet", {"target": "y"})


class HostedFiles(MemoryFileSystem):
    """Like HDFS, SFTP and Azure, it takes its host from the address and leaves it out of paths."""

    protocol = "hosted"

    def __init__(self, netloc, **options):
        assert netloc == "user@node:8020"
        super().__init__(**options)

    @classmethod
    def _strip_protocol(cls, path):
        return MemoryFileSystem._strip_protocol(re.sub(r"^hosted://[^/]*", "", path))

    @staticmethod
    def _get_kwargs_from_urls(path):
        return {"netloc": urlsplit(path).netloc}


def test_an_address_keeps_its_host_and_user(tmp_path):
    fsspec.register_implementation("hosted", HostedFiles, clobber=True)
    root, fs = "hosted://user@node:8020/hosted", fsspec.filesystem("memory")
    fs.pipe_file("/hosted/a=1/t.parquet", write(tmp_path / "t.parquet", people()).read_bytes())
    try:
        for path in ("", "/", "/a=1", "/a=1/t.parquet", "/*/t*.parquet", "/**/*.parquet", "*"):
            assert [file.url for file in opened(root + path).files] == [f"{root}/a=1/t.parquet"]
    finally:
        fs.rm("/hosted", recursive=True)
