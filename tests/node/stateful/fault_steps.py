"""Steps in which a destination, the machine or the node itself fails."""

from signal import SIGKILL

from scintra.processing.failures import MAX_ATTEMPTS
from tests.node.stateful import promises
from tests.node.stateful.model import Rule, State
from tests.node.stateful.promises import require
from tests.node.stateful.site import AE_TITLES, BY_TABLE
from tests.node.stateful.steps import NotNowError, fresh_scan, pick, send_burst, send_new, step


@step(4)
def break_destination(site, rng, system=None, fault=None):
    system = system or rng.choice(list(site.destinations))
    fault = fault or rng.choice(site.destinations[system].FAULTS)
    site.note(f"{system} {fault}")
    site.set_fault(system, fault)


@step(3)
def mend_destination(site, rng, system=None):
    system = system or pick(rng, [system for system, fault in site.faults.items() if fault])
    site.note(f"{system} works again")
    site.set_fault(system, None)


@step(2)
def freeze_or_thaw_workers(site, rng):
    site.note("the workers continue" if site.workers_frozen else "the workers freeze")
    site.freeze_workers(not site.workers_frozen)


@step(1.5)
def fill_or_free_log(site, rng):
    site.note("the log has room again" if site.log_full else "the log's disk fills")
    site.fill_log(not site.log_full)


@step(1)
def fill_disk(site, rng):
    send_during_fault(site, rng, "the disk is full", site.node.full_disk())


@step(1)
def fail_commits(site, rng):
    send_during_fault(site, rng, "the catalog can't be written", site.node.failing_commits())


@step(2)
def damage_file(site, rng, form=None, how=None):
    model, files = site.model, site.stored_files()
    busy = {arrival.scan.instance for arrival in model.backlog} | model.unspecified
    single = [key for key, paths in files.items() if len(paths) == 1 and key not in model.damaged]
    single = [key for key in single if key[0].instance not in busy and form in (None, key[1])]
    single.sort(key=lambda key: (key[0].weight, key[1]))
    queued = [key for key in single if model.deliveries(State.DUE, scan=key[0], form=key[1])]
    scan, form = pick(rng, queued or single)
    (file,) = files[scan, form]
    data, how = file.read_bytes(), how or rng.choice(("changed", "cut short", "deleted"))
    site.note(f"the file with the {form} of {scan} is {how}")
    if how == "deleted":
        file.unlink()
    else:
        file.write_bytes(data[:-40] + bytes(b ^ 1 for b in data[-40:]) * (how == "changed"))
    model.damaged.add((scan, form))


@step(0.7)
def break_and_mend_table(site, rng):
    """The scan waits, and then follows the table as it has become, with no reload or retry."""
    if site.workers_frozen:
        raise NotNowError
    ae_title, how = rng.choice(AE_TITLES), rng.choice(("deleted", "emptied"))
    site.note(f"reload, with a table that gives 480 MBq for {ae_title}; the table is {how}")
    site.table.write_text("kg,MBq\n1,480\n600,480\n")
    site.rules[ae_title] = Rule(BY_TABLE, ("station",), ("pacs",))
    site.reload()
    site.table.write_text("")
    if how == "deleted":
        site.table.unlink()
    send_new(site, rng, ae_title=ae_title)
    if rng.random() < 0.5:
        site.note("the node is killed, and started")
        site.node.stop(SIGKILL)
        site.start_again()
    site.eventually(
        lambda: "once the table is mended" in str(site.node.status()),
        lambda: "status does not say that the table can't be read",
    )
    site.note("the table is mended, and now gives 240 MBq")
    site.table.write_text("kg,MBq\n1,240\n600,240\n")


@step(1.5)
def kill(site, rng):
    """Mostly just after a send, so that the work is interrupted."""
    if rng.random() < 0.8:
        rng.choice((send_new, send_burst))(site, rng)
    site.note("the node is killed, and started")
    site.node.stop(SIGKILL)
    site.start_again()


@step(1)
def kill_workers(site, rng):
    """As when memory runs out."""
    give_frozen_workers_work(site, rng)
    site.note("the workers are killed")
    site.kill_workers()


@step(1)
def kill_workers_that_cannot_be_replaced(site, rng):
    give_frozen_workers_work(site, rng)
    site.note("the workers are killed, and for a while no process can be started")
    with site.node.no_new_processes() as attempts:
        site.kill_workers()
        site.eventually(
            lambda: attempts() > MAX_ATTEMPTS or "waiting" not in site.node.states(),
            lambda: "it no longer tries to start a worker",
        )


def give_frozen_workers_work(site, rng):
    """So that they die with work in hand."""
    if not site.workers_frozen:
        freeze_or_thaw_workers(site, rng)
    send_new(site, rng, ae_title=pick(None, site.rules))


def send_during_fault(site, rng, words, fault):
    scan = fresh_scan(site, rng)
    site.note(words)
    with fault:
        if site.workers_frozen:  # so that accepted work meets the fault too
            freeze_or_thaw_workers(site, rng)
        if any(site.faults.values()):
            mend_destination(site, rng)
        site.note(f"the camera sends {scan}; the fault ends, and it tries again")
        status = site.send(scan)
        require(1, status == 0xA700, f"the answer was {status}, and not A700")
        site.eventually(lambda: not promises.is_ready(site), lambda: "it says that it is ready")
    site.eventually(lambda: site.send(scan) == 0, lambda: "it still stores nothing")
