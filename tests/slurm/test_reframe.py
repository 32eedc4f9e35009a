"""The ReFrame checks, under a real ReFrame on this machine."""

import json
import shutil

import pytest
from job_support import BUILD, SCRIPTS, execute

pytestmark = pytest.mark.skipif(not shutil.which("reframe"), reason="reframe is not on PATH")


@pytest.mark.parametrize(("reference", "status"), [({"a": 1}, 0), ({"a": 1e30}, 1), ({"gone": 1}, 1)])
def test_a_deck_is_held_to_its_system_s_references(tmp_path, reference, status):
    (tmp_path / "small.toml").write_text('[[case]]\nname = "a"\nworkload = "logreg"\nrows = 1000\nrepeat = 2\n')
    (tmp_path / "known.json").write_text(json.dumps({"generic": {"small": {"1": reference}}}))
    settings = {
        "program": BUILD / "tributary",
        "deck": "small.toml",
        "references": "known.json",
        "options": "--no-limits",
    }
    flags = [f"-S{key}={value}" for key, value in settings.items()]
    done = execute("reframe", "-c", SCRIPTS / "reframe_checks.py", "-n", "TributaryDeck", *flags, "-r", cwd=tmp_path)
    assert done.returncode == status, done.stdout
    assert ("failed to meet reference" in done.stdout) == bool(status)
