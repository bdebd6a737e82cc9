"""What the docs say that a node must send, and may send. It knows nothing of how the node works.

Destinations are systems here, not names in the config, so renaming one changes nothing.
"""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from tests.node.stateful.scans import ORIGINAL, Form, Scan

State = Enum("State", "DUE OPTIONAL SENT FAILED CANCELLED EXPIRED")
Standing = Enum("Standing", "LIVE CONFLICT SET_ASIDE")
UNSENT = (State.DUE, State.OPTIONAL, State.FAILED, State.CANCELLED)


class Rule(NamedTuple):
    result: Form | None = None
    send_to: tuple[str, ...] = ()
    send_original_to: tuple[str, ...] = ()


NO_RULE = Rule()


class Delivery(NamedTuple):
    scan: Scan
    form: Form
    to: str

    def __str__(self):
        return f"the {self.form} of {self.scan}, to {self.to}"


@dataclass(eq=False)
class Arrival:
    """One C-STORE that was answered with success."""

    number: int
    scan: Scan
    sender: str
    title: str
    rule: Rule
    compared: bool = False  # with the others that have its UID
    cancelled: bool = False

    def __str__(self):
        return f"object {self.number} ({self.scan})"

    def asks_for(self, scan):
        rule = self.rule
        onward = [Delivery(scan, ORIGINAL, to) for to in rule.send_original_to if to != self.sender]
        return onward + [Delivery(scan, rule.result, to) for to in rule.send_to]


@dataclass(eq=False)
class Lineage:
    """An object with its repeats and corrections. Two that have one UID are in conflict."""

    current: Arrival
    standing: Standing
    arrivals: list[Arrival]


@dataclass
class Model:
    stored: list[Arrival] = field(default_factory=list)
    backlog: list[Arrival] = field(default_factory=list)
    lineages: dict[Scan, Lineage] = field(default_factory=dict)  # by identity
    states: dict[Delivery, State] = field(default_factory=dict)
    askers: dict[Delivery, set[int]] = field(default_factory=dict)
    ever_asked: set[tuple[int, Form, str]] = field(default_factory=set)  # by instance
    rules: dict[str, Rule] = field(default_factory=dict)  # today's, by title
    paused: set[str] = field(default_factory=set)
    damaged: set[tuple[Scan, Form]] = field(default_factory=set)
    acknowledged: set[Scan] = field(default_factory=set)  # and not purged since
    # Withdrawn by a worker during this step, so they may already have been on their way.
    overtaken: set[Delivery] = field(default_factory=set)
    # Instances that have lost an object or a file, or whose last job was cancelled.
    incomplete: set[int] = field(default_factory=set)
    # Instances for which the docs don't say what is sent next. All other checks still hold.
    unspecified: set[int] = field(default_factory=set)

    @property
    def unsure(self):
        """The instances of which the node may give more than one true account just now."""
        return self.unspecified | self.incomplete | {a.scan.instance for a in self.backlog}

    def deliveries(self, *states, **equal):
        return [
            delivery
            for delivery, state in self.states.items()
            if state in states and all(getattr(delivery, k) == v for k, v in equal.items())
        ]

    def rivals(self, scan):
        """The other lineages under this scan's UID."""
        return [
            lineage
            for identity, lineage in self.lineages.items()
            if identity.instance == scan.instance and identity != scan.identity
        ]

    def is_current(self, arrival):
        lineage = self.lineages.get(arrival.scan.identity)
        return bool(lineage) and lineage.current is arrival and lineage.standing is Standing.LIVE

    def has_standing(self, arrival, standing):
        lineage = self.lineages.get(arrival.scan.identity)
        return arrival.compared and bool(lineage) and lineage.standing is standing

    def receive(self, arrival):
        scan = arrival.scan
        self._note_asking(arrival)
        if scan.instance in self.incomplete and not self._follows_expired(scan):
            self.unspecified.add(scan.instance)
        if scan.identity not in self.lineages and not self.rivals(scan):
            arrival.compared = True
            self.lineages[scan.identity] = Lineage(arrival, Standing.LIVE, [arrival])
            self._ask(arrival, [d for d in arrival.asks_for(scan) if d.form == ORIGINAL])
        elif not any(other.scan.instance == scan.instance for other in self.stored):
            onward = [d for d in arrival.asks_for(scan) if d.form == ORIGINAL]
            self._ask(arrival, onward, State.OPTIONAL)  # there is nothing to wait to compare with
        self.stored.append(arrival)
        self.acknowledged.add(scan)
        if arrival.rule.result or not arrival.compared:
            self.backlog.append(arrival)

    def work(self):
        """What the workers do when they are free to."""
        while self.backlog:
            if not (arrival := self.backlog.pop(0)).compared:
                self._compare(arrival)
            lineage = self.lineages.get(arrival.scan.identity)
            if lineage and lineage.standing is Standing.LIVE:
                self._ask(arrival, arrival.asks_for(lineage.current.scan))

    def cancel(self, arrival):
        if arrival in self.backlog:
            self.backlog.remove(arrival)
            arrival.cancelled = True
            self.incomplete.add(arrival.scan.instance)
        if not self._is_plain(arrival):
            self.unspecified.add(arrival.scan.instance)
        self._move((State.DUE, State.FAILED), State.CANCELLED, scan=arrival.scan)

    def cancel_all(self, to):
        self._move((State.DUE, State.FAILED), State.CANCELLED, to=to)

    def retry(self, arrival):
        if not self._is_plain(arrival) or arrival.cancelled:
            self.unspecified.add(arrival.scan.instance)
        self._move((State.FAILED, State.CANCELLED), State.DUE, scan=arrival.scan)

    def retry_all(self, cancelled):
        self._move((State.FAILED, *[State.CANCELLED] * cancelled), State.DUE)
        if cancelled:
            self.unspecified.update(a.scan.instance for a in self.stored if a.cancelled)

    def route(self, arrival, rule):
        scan = arrival.scan
        if not self._is_plain(arrival) or (scan, ORIGINAL) in self.damaged:
            self.unspecified.add(scan.instance)
        arrival.rule, arrival.cancelled = rule, False
        self._note_asking(arrival)
        wanted = arrival.asks_for(scan)
        for delivery in self.deliveries(*UNSENT, scan=scan):
            if delivery in wanted:
                is_due = self.states[delivery] in (State.DUE, State.CANCELLED)
                self.states[delivery] = State.DUE if is_due else State.OPTIONAL
            elif self.askers.get(delivery) == {arrival.number} and rule != NO_RULE:
                del self.states[delivery], self.askers[delivery]
            else:
                self.states[delivery] = State.OPTIONAL
        self._ask(arrival, [delivery for delivery in wanted if delivery.form == ORIGINAL])
        if rule != NO_RULE:
            self.backlog.append(arrival)

    def settle(self, arrival, keep):
        scan = arrival.scan
        lineage = self.lineages[scan.identity]
        firsts = [rival for rival in self.rivals(scan) if rival.standing is Standing.LIVE]
        lineage.standing = Standing.SET_ASIDE if keep == "first" else Standing.LIVE
        if keep == "first":
            return
        if self._has_backlog(scan) or (keep == "second" and len(firsts) > 1):
            self.unspecified.add(scan.instance)
        for first in firsts if keep == "second" else ():
            first.standing = Standing.SET_ASIDE
            self._replace(first.current.scan, arrival, State.OPTIONAL)
            self.overtaken.clear()
        for repeat in lineage.arrivals[1:]:
            self._ask(repeat, repeat.asks_for(scan), State.OPTIONAL)
        for delivery in arrival.asks_for(scan):
            self.states.pop(delivery, None)
        self._ask(arrival, [d for d in arrival.asks_for(scan) if d.form == ORIGINAL])
        self.backlog.append(arrival)

    def resend(self, arrival, to):
        if not self._is_plain(arrival):
            self.unspecified.add(arrival.scan.instance)
        for rival in self.rivals(arrival.scan):
            self._move(UNSENT, State.OPTIONAL, scan=rival.current.scan, form=ORIGINAL, to=to)
        self.states[delivery := Delivery(arrival.scan, ORIGINAL, to)] = State.DUE
        self.askers[delivery] = set()
        self.ever_asked.add((arrival.scan.instance, ORIGINAL, to))

    def purge(self, is_meant):
        gone = set(filter(is_meant, self.acknowledged))
        self.acknowledged -= gone
        self.forget([arrival for arrival in self.stored if arrival.scan in gone])
        self.states = {d: state for d, state in self.states.items() if d.scan not in gone}
        self.askers = {d: askers for d, askers in self.askers.items() if d.scan not in gone}
        self.damaged = {(scan, form) for scan, form in self.damaged if scan not in gone}
        for scan in gone:
            self.lineages.pop(scan.identity, None)
        wholly = {scan.instance for scan in gone} - {scan.instance for scan in self.acknowledged}
        self.incomplete -= wholly
        self.unspecified -= wholly

    def forget(self, arrivals):
        for arrival in arrivals:
            self.stored.remove(arrival)
            if arrival in self.backlog:
                self.backlog.remove(arrival)
            self.incomplete.add(arrival.scan.instance)
        self.unspecified.update(self.incomplete & {a.scan.instance for a in self.backlog})

    def expire(self, scan, form):
        self._move(State, State.EXPIRED, scan=scan, form=form)
        self.damaged.discard((scan, form))

    def _compare(self, arrival):
        scan, arrival.compared = arrival.scan, True
        lineage = self.lineages.get(scan.identity)
        mends = (scan, ORIGINAL) in self.damaged
        if not mends and any(s.instance == scan.instance for s, _ in self.damaged):
            self.unspecified.add(scan.instance)
        if not lineage:
            self.lineages[scan.identity] = Lineage(arrival, Standing.CONFLICT, [arrival])
            return
        is_known = any(earlier.scan == scan for earlier in lineage.arrivals)
        lineage.arrivals.append(arrival)
        current = lineage.current
        self.damaged.discard((scan, ORIGINAL))
        if lineage.standing is not Standing.LIVE:
            if not is_known:
                self.unspecified.add(scan.instance)
        elif scan != current.scan and (not is_known or arrival.sender == current.sender):
            lineage.current = arrival
            is_stored = current in self.stored
            self._replace(current.scan, arrival, State.DUE if is_stored else State.OPTIONAL)
        elif mends and scan == current.scan:  # it can't be compared, so may pass for a correction
            for delivery in self.deliveries(*State, scan=scan):
                is_owed = self.states[delivery] in (State.DUE, State.FAILED)
                is_owed &= self._is_still_sent(delivery) and delivery[:2] not in self.damaged
                is_owed &= delivery[1:] != (ORIGINAL, arrival.sender)
                self.states[delivery] = State.DUE if is_owed else State.OPTIONAL
        elif current in self.stored:
            self._move((State.FAILED,), State.OPTIONAL, scan=current.scan)
        else:  # what it repeats has expired, so it too may pass for a correction
            lineage.current = arrival
            self._move((State.SENT, State.FAILED, State.CANCELLED), State.OPTIONAL, scan=scan)

    def _replace(self, old, arrival, state):
        """Nothing more of `old` is sent, and `arrival` goes where that went."""
        for delivery in self.deliveries(*State, scan=old):
            was = self.states.pop(delivery)
            self.askers.pop(delivery, None)
            if was in (State.DUE, State.OPTIONAL):
                self.overtaken.add(delivery)
            if (delivery.form, delivery.to) != (ORIGINAL, arrival.sender):
                if self.states.get(heir := delivery._replace(scan=arrival.scan)) is State.SENT:
                    continue
                is_owed = was in (State.DUE, State.SENT) and self._is_still_sent(heir)
                self.states[heir] = state if is_owed else State.OPTIONAL
                self.askers[heir] = set()
        for delivery in arrival.asks_for(arrival.scan):
            if self.states.get(delivery) is State.OPTIONAL:
                del self.states[delivery]

    def _ask(self, arrival, deliveries, state=State.DUE):
        """Only work that is new."""
        for delivery in deliveries:
            self.askers.setdefault(delivery, set()).add(arrival.number)
            senders = {other.sender for other in self.stored if other.scan == delivery.scan}
            goes_back = delivery.form == ORIGINAL and delivery.to in senders
            if delivery not in self.states:
                self.states[delivery] = State.OPTIONAL if goes_back else state
            elif self.states[delivery] is State.EXPIRED:
                self.states[delivery] = State.OPTIONAL

    def _move(self, states, to_state, **equal):
        self.states.update(dict.fromkeys(self.deliveries(*states, **equal), to_state))

    def _is_still_sent(self, delivery):
        """Whether a rule still sends such data there: with names, or without."""
        return any(
            (delivery.to in rule.send_original_to and not delivery.form.deidentified)
            or (
                delivery.to in rule.send_to
                and rule.result.deidentified == delivery.form.deidentified
            )
            for rule in self.rules.values()
        )

    def _note_asking(self, arrival):
        scan = arrival.scan
        self.ever_asked.update((scan.instance, d.form, d.to) for d in arrival.asks_for(scan))

    def _follows_expired(self, scan):
        """Whether it repeats or corrects the one object under its UID, which has expired."""
        lineage = self.lineages.get(scan.identity)
        if not lineage or self.rivals(scan) or lineage.standing is not Standing.LIVE:
            return False
        is_old = scan != lineage.current.scan and scan in self.acknowledged
        return not is_old and not any(arrival in self.stored for arrival in lineage.arrivals)

    def _has_backlog(self, scan):
        return any(a.scan.instance == scan.instance and not a.compared for a in self.backlog)

    def _is_plain(self, arrival):
        """Whether it is clear which deliveries an action on this object is about."""
        return self.is_current(arrival) and not self._has_backlog(arrival.scan)
