"""Conformance checks, for `runexp check` and for a plugin's own tests.

    @pytest.mark.parametrize("check", MODEL_CHECKS)
    def test_conforms(check):
        check_model("my_model", check, backend="torch", skip=pytest.skip)

Those for a backend are in `crosscast.check.backend`.
"""

from crosscast.check.model import MODEL_CHECKS, check_model
from crosscast.check.outcome import CheckError

__all__ = ["MODEL_CHECKS", "CheckError", "check_model"]
