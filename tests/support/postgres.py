"""A real PostgreSQL server on loopback, with its files in a temporary folder."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import machine

USER, PASSWORD = "analyst", "Tr0ub4dor-horse"


def programs():
    """`./dev test` installs them if it finds none."""
    places = [machine.ROOT / ".cache/postgresql/bin", *Path("/usr/lib/postgresql").glob("*/bin")]
    initdb = shutil.which("initdb") or shutil.which("initdb", path=os.pathsep.join(map(str, places)))
    assert initdb, "./dev test installs PostgreSQL"
    return Path(initdb).resolve().parent


@contextlib.contextmanager
def server():
    """Yields its URL for SQLAlchemy."""
    folder, port = programs(), machine.free_port()
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory(dir="/tmp") as home:

        def run(program, *arguments):
            command = [folder / program, "--pgdata=data", *arguments]
            result = subprocess.run(command, cwd=home, env={}, user=user, capture_output=True, text=True)
            assert result.returncode == 0, result.stderr

        Path(home, "password").write_text(PASSWORD)
        if user:
            shutil.chown(home, user)
        run("initdb", f"--username={USER}", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")
        try:
            yield f"postgresql+psycopg://{USER}:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
