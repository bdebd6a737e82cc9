"""PostgreSQL, PgBouncer and an S3 server (SeaweedFS), each on loopback in a folder of its own."""

import os
import shutil
import subprocess
import urllib.request
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from tests.support.dcmtk import background
from tests.support.tools import direct, free_port, is_listening, missing, program, wait_for

CREDENTIALS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "not-a-secret"}


class Postgres:
    def __init__(self, folder, tls=None):
        """`tls` is the paths of a key and its certificate."""
        found = [shutil.which("pg_ctl"), *Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")]
        self._pg_ctl = next(filter(None, found), None) or missing("PostgreSQL")
        self._folder, self.port = folder, free_port()
        self._user = "nobody" if os.geteuid() == 0 else None  # it won't run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._control("initdb", "-o", "--username=scintra --auth=trust --encoding=UTF8 --no-sync")
        self._ssl = "on" if tls else "off"
        for source, name in zip(tls or (), ("server.key", "server.crt"), strict=False):
            copy = Path(shutil.copy(source, f"{folder}/data/{name}"))
            copy.chmod(0o600)
            if self._user:
                shutil.chown(copy, self._user)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -k {self._folder}"
        options += f" -c ssl={self._ssl} -c fsync=off"  # the machine itself does not crash
        self._control("start", "-o", options, "-l", f"{self._folder}/log")

    def stop(self):
        """As in a crash: with no checkpoint, and no word to its clients."""
        self._control("stop", "-m", "immediate")

    def new_database(self):
        name, server = f"t{uuid.uuid4().hex}", f"postgresql://scintra@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _control(self, *arguments):
        command = [self._pg_ctl, "-D", f"{self._folder}/data", "--silent", *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, timeout=120)


@contextmanager
def postgres(tls=None):
    with TemporaryDirectory() as folder:
        server = Postgres(folder, tls)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def pgbouncer(server):
    """With its default settings, which pool by session. Gives its port."""
    port, as_user = free_port(), ["--user=nobody"] * (os.geteuid() == 0)
    with TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text('"scintra" ""\n')
        (folder / "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {folder}/users\n"
        )
        with background([program("pgbouncer"), *as_user, folder / "ini"], port):
            yield port


class S3:
    def __init__(self, port):
        self.port, self.endpoint = port, f"http://127.0.0.1:{port}"

    def new_folder(self):
        return {"objects_url": f"s3://scintra/{uuid.uuid4().hex}", "s3_endpoint": self.endpoint}


@contextmanager
def s3_server(folder):
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    command = [
        *(
            program("weed"),
            "server",
            "-s3",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            f"-dir={folder}",
        ),
        *("-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.preStopSeconds=0"),
        *("-master.telemetry=false", "-s3.port.iceberg=0"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]

    def bucket_is_made():
        filer = f"http://127.0.0.1:{ports['filer.port']}/buckets/scintra/made"
        with suppress(OSError):
            return direct.open(urllib.request.Request(filer, b"!", method="PUT"), timeout=20)

    with background(command, ports["s3.port"], env=os.environ | CREDENTIALS, cwd=folder) as process:
        wait_for(lambda: is_listening(ports["filer.port"]) and bucket_is_made())
        try:
            yield S3(ports["s3.port"])
        finally:
            process.kill()  # it is slow to stop of itself
