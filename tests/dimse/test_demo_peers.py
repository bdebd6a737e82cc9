from scintra.admin import echo
from scintra.config.model import Config
from scintra.dimse.demo_peers import running_pacs
from tests.support.endpoints import NM
from tests.support.node import peer


def test_the_demos_pacs_answers_an_echo(tmp_path):
    with running_pacs(tmp_path, [NM]) as port:
        config = Config.model_validate({"peers": {"pacs": peer("PACS", port)}})
        assert echo(config, "pacs") is None
