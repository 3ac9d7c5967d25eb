import pytest


@pytest.fixture
def read_headers_in_this_process():
    """Keep the real child process in this folder, whose tests hold databases open."""
