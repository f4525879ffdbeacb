import tempfile

import pytest


@pytest.fixture(scope="module")
def ray_folder_and_token():
    """A short path, because Ray puts Unix sockets in it."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_AUTH_TOKEN", "only-for-these-tests")
        yield
