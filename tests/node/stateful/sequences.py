"""Run the sequence of steps that a seed gives, and check the node after each."""

import random
from functools import partial

from tests.node.stateful import bulk_steps, fault_steps, promises, steps
from tests.node.stateful.scans import ORIGINAL, PATIENTS
from tests.node.stateful.site import Site

RANDOM_STEPS = 14

_send = partial(steps.send_new, patient=PATIENTS[0], sender="camera", ae_title="HALF")
_conflict = partial(steps.send_conflict, differs="patient", ae_title="HALF")
_route = partial(steps.route, newest=True)
_freeze_or_thaw = fault_steps.freeze_or_thaw_workers
_expire_originals = partial(steps.expire, kinds=["originals"])
_cancel = partial(steps.cancel, newest=True)


def _pause(system):
    return partial(steps.pause, system=system)


def _route_last(site, rng):
    steps.route(site, rng, arrival=steps.pick(None, site.model.stored))


# Orders of steps that random choice would rarely give. Each sequence has one of them, in turn.
SCENARIOS = (
    (_send, _freeze_or_thaw, _send, _cancel, steps.add_deidentify, _route, _freeze_or_thaw),
    (
        _pause("pacs"),
        _send,
        partial(fault_steps.damage_file, form=ORIGINAL, how="changed"),
        steps.resume,
    ),
    (
        _send,
        partial(steps.send_correction, ae_title="HALF"),
        _expire_originals,
    ),
    (
        fault_steps.fail_commits,
        fault_steps.fill_or_free_log,
        steps.send_new,
        fault_steps.fill_disk,
        steps.cut_upload,
    ),
    (_send, _conflict, partial(steps.settle, keep="first"), _route_last),
    (
        steps.add_deidentify,
        _pause("station"),
        _send,
        _expire_originals,
        partial(steps.purge, by_patient=True),
    ),
    (
        _pause("station"),
        partial(_send, sender="pacs"),
        partial(steps.rename_peer, system="station"),
        partial(steps.rename_peer, system="pacs"),
        _route,
    ),
    (
        partial(steps.send_xray_run, ae_title="HALF"),
        steps.send_correction,
        steps.send_conflict,
        fault_steps.kill_workers,
        fault_steps.kill_workers_that_cannot_be_replaced,
    ),
    (_send, _conflict, partial(steps.settle, keep="both"), steps.send_again, fault_steps.kill),
    (_send, partial(steps.purge, by_patient=True), steps.back_up, steps.restore, steps.send_new),
    (
        partial(fault_steps.break_destination, system="share"),
        partial(_send, ae_title="QUARTER"),
        fault_steps.break_and_mend_table,
    ),
    (_pause("station"), _send, _cancel, steps.add_deidentify, _route, steps.retry),
    (_pause("pacs"), _send, _conflict, partial(steps.settle, keep="second")),
    (
        _pause("station"),
        _send,
        _expire_originals,
        partial(steps.send_correction, ae_title="QUARTER"),
        steps.resume,
    ),
    (
        _pause("station"),
        _send,
        bulk_steps.cancel_study,
        bulk_steps.retry_study,
        steps.resume,
        bulk_steps.resend_study,
        bulk_steps.route_study,
        partial(_send, ae_title="SCINTRA"),
        bulk_steps.dismiss_all,
        _expire_originals,
    ),
)


def run_sequence(seed, folder):
    """Return counts of what was done. A failure shows the seed and the steps."""
    rng, (turn, scenario) = random.Random(seed), divmod(seed, len(SCENARIOS))
    before = rng.randint(0, min(turn, RANDOM_STEPS // 2))
    with Site(folder, seed) as site:
        try:
            _take_random_steps(site, rng, before)
            for step in SCENARIOS[scenario]:
                _take(site, rng, step)
            _take_random_steps(site, rng, RANDOM_STEPS - before)
            _remove_faults(site, rng)
            promises.check_end(site)
        except Exception as error:
            error.add_note(f"\nSeed {seed}. Its steps, up to the one that failed:")
            for number, words in enumerate(site.steps, 1):
                error.add_note(f"{number:3}. {words}")
            error.add_note(f"To repeat it: python -m benchmarks.stateful --first {seed} --count 1")
            raise
    return site.counts


def _take(site, rng, step):
    try:
        step(site, rng)
    except steps.NotNowError:
        return False
    site.counts["steps"] += 1
    site.counts[getattr(step, "func", step).__name__] += 1
    site.wait_until_quiet()
    promises.check_step(site)
    return True


def _take_random_steps(site, rng, count):
    while count:
        count -= _take(site, rng, rng.choices(*zip(*steps.WEIGHTS.items(), strict=True))[0])


def _remove_faults(site, rng):
    promises.check_status(site)
    if site.log_full:
        _take(site, rng, fault_steps.fill_or_free_log)
    if site.workers_frozen:
        _take(site, rng, fault_steps.freeze_or_thaw_workers)
    while _take(site, rng, fault_steps.mend_destination) or _take(site, rng, steps.resume):
        pass
    for scan in site.scans.values():
        if (scan, ORIGINAL) in site.model.damaged:
            _take(site, rng, partial(steps.send_again, scan=scan))
    _take(site, rng, partial(steps.retry, cancelled=False))
