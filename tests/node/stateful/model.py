"""What the docs say that a node must send, and may send. It knows nothing of how the node works.

Destinations are systems here, not names in the config, so renaming one changes nothing.
"""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from tests.node.stateful.scans import ORIGINAL, Form, Scan

State = Enum("State", "DUE OPTIONAL SENT FAILED CANCELLED EXPIRED")
GroupState = Enum("GroupState", "LIVE CONFLICT SET_ASIDE")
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
    ae_title: str
    rule: Rule
    compared: bool = False  # with the others that have its UID
    cancelled: bool = False

    def __str__(self):
        return f"object {self.number} ({self.scan})"

    def asks_for(self, scan):
        rule = self.rule
        originals = [
            Delivery(scan, ORIGINAL, to) for to in rule.send_original_to if to != self.sender
        ]
        return originals + [Delivery(scan, rule.result, to) for to in rule.send_to]


@dataclass(eq=False)
class VersionGroup:
    """An object with its repeats and corrections. Two that have one UID are in conflict."""

    current: Arrival
    state: GroupState
    arrivals: list[Arrival]


@dataclass
class Model:
    stored: list[Arrival] = field(default_factory=list)
    backlog: list[Arrival] = field(default_factory=list)
    groups: dict[Scan, VersionGroup] = field(default_factory=dict)  # by identity
    states: dict[Delivery, State] = field(default_factory=dict)
    wanted_by: dict[Delivery, set[int]] = field(default_factory=dict)
    ever_asked: set[tuple[int, Form, str]] = field(default_factory=set)  # by instance
    rules: dict[str, Rule] = field(default_factory=dict)  # the current ones, by AE title
    paused: set[str] = field(default_factory=set)
    damaged: set[tuple[Scan, Form]] = field(default_factory=set)
    acknowledged: set[Scan] = field(default_factory=set)  # and not purged since
    # Withdrawn by a worker during this step, so they may have been sent already.
    withdrawn: set[Delivery] = field(default_factory=set)
    # Instances that have lost an object or a file, or whose last job was cancelled.
    incomplete: set[int] = field(default_factory=set)
    # Instances for which the docs don't say what is sent next. All other checks still apply.
    unspecified: set[int] = field(default_factory=set)

    @property
    def unsure(self):
        """The instances for which more than one state would be correct now."""
        return self.unspecified | self.incomplete | {a.scan.instance for a in self.backlog}

    def deliveries(self, *states, **equal):
        return [
            delivery
            for delivery, state in self.states.items()
            if state in states and all(getattr(delivery, k) == v for k, v in equal.items())
        ]

    def others_with_uid(self, scan):
        """The other groups under this scan's UID."""
        return [
            group
            for identity, group in self.groups.items()
            if identity.instance == scan.instance and identity != scan.identity
        ]

    def is_current(self, arrival):
        group = self.groups.get(arrival.scan.identity)
        return bool(group) and group.current is arrival and group.state is GroupState.LIVE

    def is_in_state(self, arrival, state):
        group = self.groups.get(arrival.scan.identity)
        return arrival.compared and bool(group) and group.state is state

    def receive(self, arrival):
        scan = arrival.scan
        self._note_requested(arrival)
        if scan.instance in self.incomplete and not self._follows_expired(scan):
            self.unspecified.add(scan.instance)
        if scan.identity not in self.groups and not self.others_with_uid(scan):
            arrival.compared = True
            self.groups[scan.identity] = VersionGroup(arrival, GroupState.LIVE, [arrival])
            self._ask(arrival, [d for d in arrival.asks_for(scan) if d.form == ORIGINAL])
        elif not any(other.scan.instance == scan.instance for other in self.stored):
            originals = [d for d in arrival.asks_for(scan) if d.form == ORIGINAL]
            self._ask(
                arrival, originals, State.OPTIONAL
            )  # there is nothing to wait to compare with
        self.stored.append(arrival)
        self.acknowledged.add(scan)
        if arrival.rule.result or not arrival.compared:
            self.backlog.append(arrival)

    def work(self):
        """What the workers do when they are not frozen."""
        while self.backlog:
            if not (arrival := self.backlog.pop(0)).compared:
                self._compare(arrival)
            group = self.groups.get(arrival.scan.identity)
            if group and group.state is GroupState.LIVE:
                self._ask(arrival, arrival.asks_for(group.current.scan))

    def cancel(self, arrival):
        if arrival in self.backlog:
            self.backlog.remove(arrival)
            arrival.cancelled = True
            self.incomplete.add(arrival.scan.instance)
        if not self._is_unambiguous(arrival):
            self.unspecified.add(arrival.scan.instance)
        self._move((State.DUE, State.FAILED), State.CANCELLED, scan=arrival.scan)

    def cancel_all(self, to):
        self._move((State.DUE, State.FAILED), State.CANCELLED, to=to)

    def move_in(self, scans, states, to_state):
        for scan in scans:
            self._move(states, to_state, scan=scan)

    def retry(self, arrival):
        if not self._is_unambiguous(arrival) or arrival.cancelled:
            self.unspecified.add(arrival.scan.instance)
        self._move((State.FAILED, State.CANCELLED), State.DUE, scan=arrival.scan)

    def retry_all(self, cancelled):
        self._move((State.FAILED, *[State.CANCELLED] * cancelled), State.DUE)
        if cancelled:
            self.unspecified.update(a.scan.instance for a in self.stored if a.cancelled)

    def route(self, arrival, rule):
        scan = arrival.scan
        if not self._is_unambiguous(arrival) or (scan, ORIGINAL) in self.damaged:
            self.unspecified.add(scan.instance)
        arrival.rule, arrival.cancelled = rule, False
        self._note_requested(arrival)
        wanted = arrival.asks_for(scan)
        for delivery in self.deliveries(*UNSENT, scan=scan):
            if delivery in wanted:
                is_due = self.states[delivery] in (State.DUE, State.CANCELLED)
                self.states[delivery] = State.DUE if is_due else State.OPTIONAL
            elif self.wanted_by.get(delivery) == {arrival.number} and rule != NO_RULE:
                del self.states[delivery], self.wanted_by[delivery]
            else:
                self.states[delivery] = State.OPTIONAL
        self._ask(arrival, [delivery for delivery in wanted if delivery.form == ORIGINAL])
        if rule != NO_RULE:
            self.backlog.append(arrival)

    def settle(self, arrival, keep):
        scan = arrival.scan
        group = self.groups[scan.identity]
        firsts = [other for other in self.others_with_uid(scan) if other.state is GroupState.LIVE]
        group.state = GroupState.SET_ASIDE if keep == "first" else GroupState.LIVE
        if keep == "first":
            return
        if self._has_backlog(scan) or (keep == "second" and len(firsts) > 1):
            self.unspecified.add(scan.instance)
        for first in firsts if keep == "second" else ():
            first.state = GroupState.SET_ASIDE
            self._replace(first.current.scan, arrival, State.OPTIONAL)
            self.withdrawn.clear()
        for repeat in group.arrivals[1:]:
            self._ask(repeat, repeat.asks_for(scan), State.OPTIONAL)
        for delivery in arrival.asks_for(scan):
            self.states.pop(delivery, None)
        self._ask(arrival, [d for d in arrival.asks_for(scan) if d.form == ORIGINAL])
        self.backlog.append(arrival)

    def resend(self, arrival, to):
        if not self._is_unambiguous(arrival):
            self.unspecified.add(arrival.scan.instance)
        for other in self.others_with_uid(arrival.scan):
            self._move(UNSENT, State.OPTIONAL, scan=other.current.scan, form=ORIGINAL, to=to)
        self.states[delivery := Delivery(arrival.scan, ORIGINAL, to)] = State.DUE
        self.wanted_by[delivery] = set()
        self.ever_asked.add((arrival.scan.instance, ORIGINAL, to))

    def purge(self, is_meant):
        gone = set(filter(is_meant, self.acknowledged))
        self.acknowledged -= gone
        self.forget([arrival for arrival in self.stored if arrival.scan in gone])
        self.states = {d: state for d, state in self.states.items() if d.scan not in gone}
        self.wanted_by = {
            d: wanted_by for d, wanted_by in self.wanted_by.items() if d.scan not in gone
        }
        self.damaged = {(scan, form) for scan, form in self.damaged if scan not in gone}
        for scan in gone:
            self.groups.pop(scan.identity, None)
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
        group = self.groups.get(scan.identity)
        repairs = (scan, ORIGINAL) in self.damaged
        if not repairs and any(s.instance == scan.instance for s, _ in self.damaged):
            self.unspecified.add(scan.instance)
        if not group:
            self.groups[scan.identity] = VersionGroup(arrival, GroupState.CONFLICT, [arrival])
            return
        is_known = any(earlier.scan == scan for earlier in group.arrivals)
        group.arrivals.append(arrival)
        current = group.current
        if repairs and scan != current.scan:  # in other bytes, it can't be told from a correction
            self.unspecified.add(scan.instance)
        else:
            self.damaged.discard((scan, ORIGINAL))
        if group.state is not GroupState.LIVE:
            if not is_known:
                self.unspecified.add(scan.instance)
        elif scan != current.scan and (not is_known or arrival.sender == current.sender):
            group.current = arrival
            is_stored = current in self.stored
            self._replace(current.scan, arrival, State.DUE if is_stored else State.OPTIONAL)
        elif (
            repairs and scan == current.scan
        ):  # it can't be compared, so may be taken for a correction
            for delivery in self.deliveries(*State, scan=scan):
                is_due = self.states[delivery] in (State.DUE, State.FAILED)
                is_due &= self._is_still_sent(delivery) and delivery[:2] not in self.damaged
                is_due &= delivery[1:] != (ORIGINAL, arrival.sender)
                self.states[delivery] = State.DUE if is_due else State.OPTIONAL
        elif current in self.stored:
            self._move((State.FAILED,), State.OPTIONAL, scan=current.scan)
        else:  # what it repeats has expired, so it too may be taken for a correction
            group.current = arrival
            self._move((State.SENT, State.FAILED, State.CANCELLED), State.OPTIONAL, scan=scan)

    def _replace(self, old, arrival, state):
        """Nothing more of `old` is sent, and `arrival` goes where that went."""
        for delivery in self.deliveries(*State, scan=old):
            was = self.states.pop(delivery)
            self.wanted_by.pop(delivery, None)
            if was in (State.DUE, State.OPTIONAL):
                self.withdrawn.add(delivery)
            if (delivery.form, delivery.to) != (ORIGINAL, arrival.sender):
                if (
                    self.states.get(replacement := delivery._replace(scan=arrival.scan))
                    is State.SENT
                ):
                    continue
                is_due = was in (State.DUE, State.SENT) and self._is_still_sent(replacement)
                self.states[replacement] = state if is_due else State.OPTIONAL
                self.wanted_by[replacement] = set()
        for delivery in arrival.asks_for(arrival.scan):
            if self.states.get(delivery) is State.OPTIONAL:
                del self.states[delivery]

    def _ask(self, arrival, deliveries, state=State.DUE):
        """Only work that is new."""
        for delivery in deliveries:
            self.wanted_by.setdefault(delivery, set()).add(arrival.number)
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

    def _note_requested(self, arrival):
        scan = arrival.scan
        self.ever_asked.update((scan.instance, d.form, d.to) for d in arrival.asks_for(scan))

    def _follows_expired(self, scan):
        """Whether it repeats or corrects the one object under its UID, which has expired."""
        group = self.groups.get(scan.identity)
        if not group or self.others_with_uid(scan) or group.state is not GroupState.LIVE:
            return False
        is_old = scan != group.current.scan and scan in self.acknowledged
        return not is_old and not any(arrival in self.stored for arrival in group.arrivals)

    def _has_backlog(self, scan):
        return any(a.scan.instance == scan.instance and not a.compared for a in self.backlog)

    def _is_unambiguous(self, arrival):
        """Whether it is clear which deliveries an action on this object is about."""
        return self.is_current(arrival) and not self._has_backlog(arrival.scan)
