"""`scintra check`"""

from typing import Annotated

import typer

from scintra.cli.options import ConfigFile
from scintra.cli.output import print_error, say
from scintra.system.words import counted


def check(
    config_file: ConfigFile = None,
    echo: Annotated[
        bool, typer.Option("--echo", help="Test each destination, and the audit repository.")
    ] = False,
) -> None:
    """Validate the config and its tables, and optionally test the peers."""
    from scintra.config.loading import load_config
    from scintra.config.tls import check_certificates

    config = load_config(config_file)
    node = config.node
    check_certificates(config)
    peers, rules = counted(len(config.peers), "peer"), counted(len(config.rules), "rule")
    say(f"The config is valid: {peers}, {rules}.")
    say(f"The node listens on {node.host}:{node.port} as {', '.join(config.called_ae_titles)}.")
    if config.tls and config.tls.port:
        say(f"With TLS, it listens on port {config.tls.port}.")
    if shut_out := config.callers_shut_out:
        say(
            f"Only this machine can connect to {node.host}, so {', '.join(shut_out)} can't call "
            "the node. Set node.host to 0.0.0.0."
        )
    table_faults: list[str] = []
    for thin in (rule.thin for rule in config.rules if rule.thin):
        table_faults += [fault for _, fault in thin.table_faults()] or thin.row_faults()
    for table_fault in dict.fromkeys(table_faults):
        print_error(table_fault)
    if not echo:
        raise typer.Exit(bool(table_faults))
    from scintra.admin import echo_all, folder_fault
    from scintra.audit.syslog import connection_fault

    faults = echo_all(config)
    for name, fault in faults.items():
        say(f"{name}: {fault or 'answered the echo'}")
    if not faults:
        say("No peer has a port or a url, so there is none to echo.")
    for name, peer in config.peers.items():
        if peer.folder:
            faults[name] = folder_fault(peer.folder)
            say(f"{name}: {faults[name] or f'files can be written to {peer.folder}'}")
    if config.audit_repository:
        name = "the audit repository"
        faults[name] = connection_fault(config, config.audit_repository)
        say(f"{name}: {faults[name] or 'accepted a connection'}")
    if table_faults or any(fault is not None for fault in faults.values()):
        raise typer.Exit(1)
