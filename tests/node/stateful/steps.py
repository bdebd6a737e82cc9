"""The steps of a sequence. To add one, write a function with `@step(weight)`.

A step acts on the site, notes what it did, and tells the model. It draws all that it is not given
from `rng`, and raises NotNowError before it acts if there is nothing to act on.
"""

import copy
import shutil
from dataclasses import asdict
from signal import SIGKILL

from scintra.cli.opening import opened
from scintra.config.model import Retention
from scintra.store.maintenance import retention
from tests.node.stateful import promises
from tests.node.stateful.destinations import retrieve
from tests.node.stateful.model import NO_RULE, GroupState, Rule
from tests.node.stateful.promises import require
from tests.node.stateful.scans import ORIGINAL, PATIENTS, SYNTAXES, Form
from tests.node.stateful.site import AE_TITLES, SENDERS
from tests.support.dicomweb import ask, multipart, root_of
from tests.support.objects import as_bytes
from tests.support.peers import association

WEIGHTS = {}


class NotNowError(Exception):
    pass


def step(weight):
    def register(function):
        WEIGHTS[function] = weight
        return function

    return register


def pick(rng, choices):
    """Prefers the last, so that steps build on each other. Without `rng`, always the last."""
    if not (choices := list(choices)):
        raise NotNowError
    return choices[-1] if not rng or rng.random() < 0.5 else rng.choice(choices)


def pick_object(site, rng, newest=False):
    """Usually the current version of a scan, and sometimes any object."""
    model = site.model
    current = [arrival for arrival in model.stored if model.is_current(arrival)]
    return pick(not newest and rng, current if newest or rng.random() < 0.85 else model.stored)


def pick_scan(site, rng):
    return pick(rng, [scan for scan in site.scans.values() if scan in site.model.acknowledged])


def fresh_scan(site, rng, patient=None, **more):
    patient, number = patient or rng.choice(PATIENTS), len(site.scans) + 1
    own = 10 * PATIENTS.index(patient)
    study = rng.choices((own + 1, own + 2, 99), (4, 4, 1))[0]  # any patient may have the last
    return site.new_scan(instance=number, patient=patient, study=study, noise=number, **more)


def store(site, rng, what, scan, **given):
    how = {
        "sender": rng.choices(list(SENDERS), (3, 1))[0],
        "ae_title": rng.choices([*site.rules, "SCINTRA"], [4] * len(site.rules) + [1])[0],
        "syntax": rng.choice(list(SYNTAXES)),
    } | given
    if how["ae_title"] not in site.rules:
        how["ae_title"] = "SCINTRA"
    site.note(f"{how['sender']} sends {scan} to {how['ae_title']} ({what}, {how['syntax']})")
    status = site.send(scan, bookkeeping=how["sender"] == "pacs", **how)
    require(10, status == 0, f"a healthy node answered {status}")


@step(1)
def cut_upload(site, rng):
    scan = fresh_scan(site, rng)
    site.note(f"the camera's upload of {scan} by STOW-RS is cut short")
    body = multipart(as_bytes(scan.dataset()))
    answer = ask(root_of(site.node), "studies", body[: rng.randrange(1, len(body) - 2)], "camera")
    require(1, answer.status == 400, f"the answer was {answer.status}, and not 400")
    require(1, (scan, ORIGINAL) not in site.stored_files(), "its file was left behind")


def administer(site, *arguments, about="", may_refuse=False):
    site.note(" ".join(map(str, ("scintra", *arguments, about and f"# {about}"))).strip())
    refused = site.command(*arguments, may_refuse=may_refuse).returncode
    site.steps[-1] += " (refused)" * bool(refused)
    return not refused


# Peers


@step(10)
def send_new(site, rng, patient=None, **how):
    store(site, rng, "new", fresh_scan(site, rng, patient), **how)


@step(2)
def send_xray_run(site, rng, **how):
    """Later steps treat it as they do any scan."""
    store(site, rng, "new", fresh_scan(site, rng, is_xray=True), **how)


@step(6)
def send_again(site, rng, scan=None, **how):
    store(site, rng, "again", scan or pick(rng, site.scans.values()), **how)


@step(6)
def send_correction(site, rng, scan=None, **how):
    live = [
        each.current.scan for each in site.model.groups.values() if each.state is GroupState.LIVE
    ]
    scan = scan or (pick(rng, live) if rng.random() < 0.85 else pick_scan(site, rng))
    store(site, rng, "corrected", site.new_scan(**asdict(scan)), **how)


@step(5)
def send_conflict(site, rng, scan=None, differs=None, **how):
    first, unused = scan or pick_scan(site, rng), 100 + len(site.scans)
    others = {
        "patient": rng.choice([patient for patient in PATIENTS if patient != first.patient]),
        "study": unused,
        "noise": unused,
    }
    differs = differs or rng.choice(list(others))
    scan = site.new_scan(**asdict(first) | {differs: others[differs]})
    store(site, rng, f"another {differs}", scan, **how)


@step(3)
def send_burst(site, rng):
    """Several under one UID, with no wait between them."""
    scan = fresh_scan(site, rng)
    store(site, rng, "new", scan)
    for _ in range(rng.randint(2, 3)):
        rng.choice((send_again, send_correction, send_conflict))(site, rng, scan=scan)


@step(2)
def view(site, rng):
    scan = pick_scan(site, rng)
    live = [a.scan for a in site.model.stored if site.model.is_current(a)]
    scan = next((other for other in live if other.instance == scan.instance), scan)
    site.note(f"a viewer retrieves {scan}")
    promises.check_retrieval(site, scan, retrieve(site.node.port, scan))


@step(0.5)
def call_as_a_stranger(site, rng):
    site.note("a stranger calls")
    with association(site.node.port, calling="STRANGER", called="SCINTRA") as assoc:
        require(6, not assoc.is_established, "a stranger was let in")


# The administrator


@step(3)
def cancel(site, rng, newest=False):
    if not newest and rng.random() < 0.3:
        system = rng.choice(list(site.destinations))
        administer(site, "cancel", "--destination", site.names[system])
        site.model.cancel_all(system)
    else:
        arrival = pick_object(site, rng, newest)
        administer(site, "cancel", arrival.number)
        site.model.cancel(arrival)


@step(3)
def retry(site, rng, cancelled=None):
    if cancelled is None and rng.random() < 0.5:
        arrival = pick_object(site, rng)
        if administer(site, "retry", arrival.number, may_refuse=not site.model.is_current(arrival)):
            site.model.retry(arrival)
    else:
        cancelled = rng.random() < 0.5 if cancelled is None else cancelled
        administer(site, "retry", *["--cancelled"] * cancelled)
        site.model.retry_all(cancelled)


@step(4)
def route(site, rng, newest=False, arrival=None):
    model, arrival = site.model, arrival or pick_object(site, rng, newest)
    rule, instance = site.rules.get(arrival.ae_title, NO_RULE), arrival.scan.instance
    is_unsure = instance in model.unspecified
    is_routable = model.is_current(arrival) and arrival not in model.backlog
    is_routable &= (arrival.scan, ORIGINAL) not in model.damaged
    must_work = is_routable and rule != NO_RULE and not is_unsure
    if administer(site, "route", arrival.number, may_refuse=not must_work):
        is_held = any(model.is_in_state(arrival, s) for s in GroupState if s is not GroupState.LIVE)
        require(
            8, is_unsure or not is_held, f"{arrival} was routed, though `settle` had not kept it"
        )
        model.route(arrival, rule)
    elif is_routable and rule == NO_RULE:
        model.route(arrival, rule)


@step(6)
def settle(site, rng, keep=None):
    model = site.model
    groups = [each for each in model.groups.values() if each.state is GroupState.CONFLICT]
    arrival = pick(rng, [each.current for each in groups if each.current in model.stored])
    keep = keep or rng.choice(("first", "second", "both"))
    is_unsure = arrival.scan.instance in model.unspecified
    if administer(site, "settle", arrival.number, "--keep", keep, may_refuse=is_unsure):
        model.settle(arrival, keep)


@step(2)
def resend(site, rng):
    model, arrival = site.model, pick_object(site, rng)
    system = rng.choice([system for system in site.destinations if system != arrival.sender])
    options = ["--destination", site.names[system], *["--replace"] * (rng.random() < 0.5)]
    is_unambiguous = (
        model.is_current(arrival) and not model.others_with_uid(arrival.scan) and not model.damaged
    )
    is_unambiguous &= not model.backlog and arrival.scan.instance not in model.unspecified
    is_unambiguous &= not any(
        r.result.deidentified for r in site.rules.values() if system in r.send_to
    )
    if administer(site, "resend", arrival.number, *options, may_refuse=not is_unambiguous):
        model.resend(arrival, system)


@step(4)
def pause(site, rng, system=None):
    system = system or rng.choice(list(site.destinations))
    administer(site, "pause", site.names[system])
    site.model.paused.add(system)


@step(3)
def resume(site, rng, system=None):
    system = system or pick(rng, sorted(site.model.paused))
    administer(site, "resume", site.names[system])
    site.model.paused.discard(system)


@step(1.5)
def purge(site, rng, by_patient=None):
    scan = pick_scan(site, not by_patient and rng)
    if scan.patient.id and (by_patient or rng.random() < 0.6):
        option, key = "--patient", lambda scan: scan.patient.id
    else:
        option, key = "--study", lambda scan: scan.study_uid
    files = site.stored_files()
    is_held = any(key(stored) == key(scan) for stored, _ in files)
    administer(site, "purge", option, key(scan), "--yes", may_refuse=not is_held)
    site.model.purge(lambda other: key(other) == key(scan))
    for left, form in promises.check_store(site):
        require(8, key(left) != key(scan), f"the purge left the {form} of {left}")


@step(2)
def expire(site, rng, kinds=None):
    """Retention is called here and not left to the node's clock, so that a seed repeats."""
    kinds = kinds or rng.choice((["originals"], ["results"], ["originals", "results"]))
    site.note(f"all {' and '.join(kinds)} grow old")
    before = site.stored_files()
    with opened(site.node.config) as (config, opened_store):
        spans = Retention(**{f"{kind}_days": 1e-9 for kind in kinds})
        retention.expire(opened_store, config.model_copy(update={"retention": spans}))
    expired = {record["details"]["object"] for record in site.node.audit("--event", "expired")}
    site.model.forget([arrival for arrival in site.model.stored if arrival.number in expired])
    promises.check_expiry(site, before)


@step(1.5)
def back_up(site, rng):
    if site.model.damaged:
        raise NotNowError
    folder = site.folder / f"backup-{len(site.steps)}"
    site.note("scintra backup")
    site.command("backup", folder)
    site.backup = folder, copy.deepcopy(site.model)


@step(2)
def restore(site, rng):
    if not site.backup:
        raise NotNowError
    site.note("stop, restore the backup, and start")
    site.node.stop(SIGKILL)
    (folder, site.model), site.backup, site.restored = site.backup, None, True
    site.model.rules = site.rules  # the config is not part of a backup
    shutil.rmtree(site.node.data)
    folder.rename(site.node.data)
    site.command("verify")
    site.start_again()


@step(1)
def read_status(site, rng):
    site.note("scintra status")
    promises.check_status(site)


# The config


@step(3)
def change_rule(site, rng):
    def some(least):
        return tuple(rng.sample(list(site.destinations), rng.randint(least, 2)))

    ae_title, form = rng.choice(AE_TITLES), Form(rng.choice((0.5, 0.25)), rng.random() < 0.3)
    rule = rng.choices((Rule(form, some(0), some(0)), Rule(None, (), some(1))), (4, 1))[0]
    site.note(f"reload, with {ae_title}: {rule}")
    site.rules[ae_title] = rule
    site.reload()


@step(0.5)
def remove_rule(site, rng):
    ae_title = pick(rng, list(site.rules)[1:])
    site.note(f"reload, without the rule for {ae_title}")
    del site.rules[ae_title]
    site.reload()


@step(1.5)
def add_deidentify(site, rng):
    site.note("reload, with deidentify in every rule that thins")
    for ae_title, rule in site.rules.items():
        if rule.result:
            site.rules[ae_title] = rule._replace(result=rule.result._replace(deidentified=True))
    site.reload()


@step(2)
def rename_peer(site, rng, system=None):
    system = system or rng.choice(list(site.names))
    site.names[system] = f"{system}-{len(site.steps)}"
    site.note(f"reload, with {system} renamed to {site.names[system]}")
    site.reload()
