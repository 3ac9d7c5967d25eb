from tests.sources.conftest import read_headers_in_this_process  # noqa: F401
