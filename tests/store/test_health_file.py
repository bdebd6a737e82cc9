from scintra.store.health_file import HealthFile
from scintra.system.troubles import Trouble


def test_a_health_file_that_is_too_long_keeps_what_is_vital(tmp_path):
    vital = Trouble("listening", "it failed", "", True)
    HealthFile("here", 1, [Trouble("a", "b" * 2000, "")] * 30 + [vital]).write(tmp_path)
    assert vital in HealthFile.read(tmp_path).troubles
