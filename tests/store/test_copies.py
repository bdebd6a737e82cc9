import shutil

import pytest
import typer
import yaml

from scintra.cli import copies
from scintra.config.model import NodeSettings
from scintra.dicom.io.reading import read_file
from scintra.errors import ScintraError, UsageError
from scintra.store.audit_records import Event
from scintra.store.catalog import deliveries, object_rows
from scintra.store.maintenance.deletion import delete_objects
from scintra.store.store import Store
from tests.support.disks import small_disk
from tests.support.objects import as_bytes, scan


def add(store, padding=0):
    """Gives the new object's number, and its delivery's."""
    file = store.files.put([as_bytes(scan(EncapsulatedDocument=bytes(padding)))])
    description = object_rows.describe(read_file(store.files.path(file.key)), file)

    def change(transaction):
        number = object_rows.add_object(transaction, description, state="done")
        deliveries.queue(transaction, number, "2.25.1", ["pacs"], wanted_by=None)
        transaction.audit(Event.RECEIVED, object=number)
        newest = transaction._connection.raw.exec_driver_sql("SELECT max(id) FROM deliveries")
        return number, newest.scalar()

    return store.commit(change)


def delete(store, *numbers):
    rows = [object_rows.get_object(store, number) for number in numbers]
    store.commit(lambda t: delete_objects(t, rows, Event.PURGED))


def config_for(settings, file):
    keys = {"data_dir": str(settings.data_dir), "catalog_url": settings.catalog_url}
    file.write_text(yaml.safe_dump({"node": {key: value for key, value in keys.items() if value}}))
    return file


def succeeds(command, *arguments):
    with pytest.raises(typer.Exit) as ended:
        command(*arguments)
    return ended.value.exit_code == 0


@pytest.mark.parametrize("deleted", [(2,), (1, 2)])
@pytest.mark.parametrize("route", ["sqlite sqlite", "sqlite server", "server sqlite"])
def test_a_copy_never_gives_the_number_of_a_deleted_object_again(
    tmp_path, postgres, route, deleted
):
    old, new = (
        NodeSettings(
            data_dir=tmp_path / name,
            **({"catalog_url": postgres.new_database()} if kind == "server" else {}),
        )
        for name, kind in zip(("old", "new"), route.split(), strict=True)
    )
    with Store(old, as_node=True) as store:
        assert [add(store), add(store)] == [(1, 1), (2, 2)]
        delete(store, *deleted)
    source = config_for(old, tmp_path / "old.yaml")
    if new.catalog_url:
        assert succeeds(copies.move, config_for(new, tmp_path / "new.yaml"), source)
    else:
        assert succeeds(copies.backup, new.data_dir, source)
    with Store(new, as_node=True) as store:
        assert add(store) == (3, 3)


@pytest.fixture
def source(tmp_path):
    settings = NodeSettings(data_dir=tmp_path / "data")
    with Store(settings, as_node=True) as store:
        for _ in range(3):
            add(store, padding=1024**2)
    return config_for(settings, tmp_path / "scintra.yaml")


@pytest.mark.parametrize("size", ["8k", "1m", "2m"])
def test_a_backup_that_filled_its_disk_cannot_be_used_as_a_store(tmp_path, source, size):
    restored = NodeSettings(data_dir=tmp_path / "restored")
    with small_disk(tmp_path / "disk", size) as disk:
        with pytest.raises((ScintraError, OSError)):
            copies.backup(disk / "backup", source)
        shutil.copytree(disk / "backup", restored.data_dir)
    config = config_for(restored, tmp_path / "restored.yaml")
    with pytest.raises(UsageError, match="unfinished"):
        Store(restored, as_node=True)
    with pytest.raises(UsageError, match="unfinished"):
        copies.verify(config)
    assert succeeds(copies.backup, restored.data_dir, source)
    assert succeeds(copies.verify, config)


def test_an_unfinished_backup_with_no_mark_is_refused_too(tmp_path):
    settings = NodeSettings(data_dir=tmp_path)
    with Store(settings, as_node=True) as store:
        store.files.put([b"copied before the disk filled"])
    with pytest.raises(UsageError, match="unfinished"):
        Store(settings, as_node=True)


def test_no_replica_starts_on_an_unfinished_move(tmp_path, source, postgres):
    url = postgres.new_database()
    with small_disk(tmp_path / "disk", "1m") as disk:
        target = config_for(NodeSettings(data_dir=disk / "new", catalog_url=url), tmp_path / "to")
        with pytest.raises((ScintraError, OSError)):
            copies.move(target, source)
    with pytest.raises(UsageError, match="unfinished"):
        Store(NodeSettings(data_dir=tmp_path / "replica", catalog_url=url), as_node=True)
