"""A node with its peers, and the model that follows it."""

import random
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from signal import SIGKILL

from pydicom import Dataset, dcmread

from tests.node.stateful.destinations import REFUSES, Archive, Share, WebArchive
from tests.node.stateful.forked import ForkedNode
from tests.node.stateful.model import NO_RULE, Arrival, Delivery, Model, Rule
from tests.node.stateful.scans import Form, Scan, recognise
from tests.support.dicomweb import root_of, store_status, web_peer
from tests.support.node import peer
from tests.support.peers import send
from tests.support.tools import wait_for

SENDERS = {"camera": "CAM1", "pacs": "PACS"}
AE_TITLES = ("HALF", "QUARTER", "SCINTRA")
TIMEOUT_SECONDS = 40
BY_TABLE = Form(0.4)  # rules ask for it with a table of activity by weight


@dataclass
class Offer:
    delivery: Delivery
    dataset: Dataset
    taken: bool


class Site(ExitStack):
    def __init__(self, folder, seed):
        super().__init__()
        self._protocols = random.Random(seed)
        self.folder, self.node, self.model = folder, ForkedNode(folder / "node"), Model()
        self.destinations = {
            "pacs": Archive("PACS"),
            "station": WebArchive() if seed % 2 else Archive("STATION"),
            "share": Share(folder / "share"),
        }
        for destination in self.destinations.values():
            self.callback(destination.close)
        self.names = {system: system for system in ("camera", *self.destinations)}
        self.rules = {
            "HALF": Rule(Form(0.5), ("station",), ("pacs",)),
            "QUARTER": Rule(Form(0.25), ("pacs", "share"), ("share",)),
        }
        self.model.rules = self.rules
        self.table = self.node.folder / "card.csv"
        self.faults = {}  # by destination
        self.workers_frozen = self.workers_killed = self.log_full = False
        self.may_send_twice = False  # in this step
        self.backup = None  # its folder, and the model as it then was
        self.restored = False
        self.scans = {}  # by weight
        self.received = []  # every Offer that was taken
        self.steps = []  # in words
        self.counts = Counter()

    def __enter__(self):
        (self.node.folder / "secret").write_text("a secret that is long enough to pass")
        self.write_config()
        self.node.start()
        self.callback(self.node.stop, SIGKILL)
        return self

    def note(self, words):
        self.steps.append(words)

    def new_scan(self, **facts):
        weight = 50 + len(self.scans)
        self.scans[weight] = Scan(**facts | {"weight": weight})
        return self.scans[weight]

    def write_config(self):
        entries = {system: to.entry() for system, to in self.destinations.items()}
        entries["camera"] = peer("CAM1")
        for sender in SENDERS:
            entries[sender] |= web_peer(self.node.folder, sender, may=["store"])
        self.node.settings["peers"] = {self.names[s]: entry for s, entry in entries.items()}
        self.node.settings["peers"]["viewer"] = peer("VIEW", may=("retrieve", "originals"))
        self.node.settings["rules"] = [self._rule_entry(*rule) for rule in self.rules.items()]
        self.node.write_config()

    def reload(self):
        self.fill_log(False)  # the log says when it is done
        self.write_config()
        self.node.reload()

    def start_again(self):
        self.workers_frozen = self.workers_killed = self.log_full = False
        self.may_send_twice = True
        self.node.start()

    def fill_log(self, full):
        self.log_full = full
        self.node.fill_log(full)

    def freeze_workers(self, frozen):
        if self.workers_killed:  # others would start only when needed, and escape the freeze
            self.node.stop()
            self.start_again()
        self.workers_frozen = frozen
        self.node.freeze_workers(frozen)

    def kill_workers(self):
        self.workers_frozen, self.workers_killed = False, True
        self.node.kill_workers()

    def set_fault(self, system, fault):
        self.faults[system] = fault
        self.destinations[system].set_fault(fault)

    def is_open(self, system):
        """Whether a delivery to it would now be delivered or fail."""
        return system not in self.model.paused and self.faults.get(system) in (None, REFUSES)

    def send(self, scan, sender="camera", ae_title="HALF", **encoding):
        """By C-STORE or STOW-RS. Return the DIMSE status. The model is told of a success."""
        dataset = scan.dataset(**encoding)
        protocol = self._protocols.choice(("C-STORE", "STOW-RS"))
        self.counts[f"objects sent by {protocol}"] += 1
        self.steps[-1] += f", by {protocol}"
        if protocol == "C-STORE":
            (status,) = send(self.node.port, dataset, calling=SENDERS[sender], called=ae_title)
        else:
            status = store_status(root_of(self.node, ae_title), dataset, sender)
        if status == 0:
            number = self.node.column("max(id) FROM objects WHERE source_id IS NULL")[0]
            self.model.receive(
                Arrival(number, scan, sender, ae_title, self.rules.get(ae_title, NO_RULE))
            )
            self.steps[-1] += f": object {number}"
        return status

    def command(self, *arguments, may_refuse=False):
        done = self.node.command(*arguments)
        assert may_refuse or not done.returncode, f"{arguments} failed: {done.stdout}{done.stderr}"
        return done

    def wait_until_quiet(self):
        """Until the node has done all that the faults let it do."""
        blocked = {self.names[system] for system in self.destinations if not self.is_open(system)}
        query = "SELECT destination FROM deliveries WHERE state = 'waiting'"
        if not self.workers_frozen:
            query += " UNION SELECT 'a worker' FROM objects WHERE fate = 'waiting'"
            self.model.work()

        def awaited():
            return {name for (name,) in self.node.sql(query)} - blocked

        self.eventually(lambda: not awaited(), lambda: f"work still waits for {awaited()}")

    def eventually(self, condition, message):
        try:
            wait_for(condition, TIMEOUT_SECONDS, every=0.03)
        except AssertionError as error:
            raise AssertionError(f"promise 10: {message()}") from error

    def offer_of(self, dataset, system, taken=True):
        return Offer(Delivery(*recognise(dataset, self.scans), system), dataset, taken)

    def new_offers(self):
        return [
            self.offer_of(dataset, system, taken)
            for system, destination in self.destinations.items()
            for dataset, taken in destination.new_datasets()
        ]

    def stored_files(self):
        """The paths of the files that can be read, by scan and form."""
        found = {}
        for file in sorted(self.node.files()):
            try:
                found.setdefault(recognise(dcmread(file), self.scans), []).append(file)
            except Exception:  # noqa: BLE001 - damaged, or a worker is writing it
                continue
        return found

    def _rule_entry(self, ae_title, rule):
        entry = {"name": ae_title.lower(), "when": {"called_ae": ae_title}}
        if rule.result:
            entry["thin"] = {"fractions": [rule.result.fraction]}
            if rule.result.fraction == BY_TABLE.fraction:
                entry["thin"] = {"targets": [self.table.name]}
            entry["xray"] = {"doses": [rule.result.fraction]}
            if rule.result.deidentified:
                entry["deidentify"] = {"secret_file": "secret"}
        for key in ("send_to", "send_original_to"):
            if systems := getattr(rule, key):
                entry[key] = [self.names[system] for system in systems]
        return entry
