"""Everything that differs between operating systems.

This file is also the keeper: a small process between us and the CLI, run as `python _system.py`. Signalling the CLI
ourselves is not enough. A kernel that is killed signals nobody, and its CLI goes on calling the model. A CLI that is
killed leaves its shell commands running, in process groups of their own. The keeper outlives both and ends the rest.
It starts before every CLI, so this file imports little, and nothing of ours.
"""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence

EXECUTABLE_SUFFIX = ".exe" if sys.platform == "win32" else ""
_ORDERS = "TURNWISE_KEEPER_ORDERS"
_GRACE_SECONDS = 2
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def spawn_kept(argv: Sequence[str], folder: str, env: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """Run `argv` under a keeper. On Linux it lives no longer than the calling *thread*."""
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        flags = 0
    return subprocess.Popen(
        [sys.executable, "-P", "-S", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=folder,
        env={**env, _ORDERS: json.dumps([os.getpid(), list(argv), sys.path])},
        start_new_session=True,  # Jupyter interrupts the kernel's whole process group
        creationflags=flags,
    )


def stop_kept(keeper: subprocess.Popen[bytes], *, gently: bool) -> None:
    if sys.platform == "win32":
        _end_descendants(keeper.pid, 0)
    else:
        keeper.send_signal(signal.SIGTERM if gently else signal.SIGQUIT)
        keeper.send_signal(signal.SIGCONT)


def describe_exit(code: int) -> str:
    number = -code if code < 0 else code - 128
    if number in signal.valid_signals() and isinstance(name := signal.strsignal(number), str):
        return f"was ended by signal {number} ({name})"
    return f"exited with code {code}"


def bytes_left_in(pipe: int) -> int:
    """How much of what was written has not been read; 0 where the system cannot say."""
    if sys.platform == "linux":
        import fcntl
        import termios

        return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)
    return 0


def takes_at_once(pipe: int, data: bytes) -> bool:
    """Whether writing this cannot block."""
    if sys.platform == "linux":
        poll = select.poll()
        poll.register(pipe, select.POLLOUT)
        return len(data) <= select.PIPE_BUF and bool(poll.poll(0))
    return False


def interrupt_main_thread() -> None:
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:  # a real signal, since only that ends a blocking call
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


class _Dismissed(BaseException):
    """The keeper was told to stop, or its parent has died."""


def _keep() -> int:
    parent, argv, import_path = json.loads(os.environ.pop(_ORDERS))
    stop_signals = [signal.SIGTERM]
    if sys.platform != "win32":
        stop_signals.append(signal.SIGQUIT)
    cli, grace = None, _GRACE_SECONDS

    def on_signals(handler: Callable[[int, object], None]) -> None:
        for number in stop_signals:
            signal.signal(number, handler)

    def dismiss(number: int, _frame: object) -> None:
        on_signals(lambda *_: None)
        raise _Dismissed(number)

    try:
        on_signals(dismiss)
        cli = subprocess.Popen(argv, preexec_fn=_bind_to(parent))
        os.close(0)
        os.close(1)
        code = _wait_for(cli)
        on_signals(lambda *_: None)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        return 126
    except _Dismissed as dismissal:
        code, grace = 0, grace if dismissal.args[0] == signal.SIGTERM else 0
        if cli is not None and grace and sys.platform == "linux":
            cli.terminate()  # before the slow import below. Elsewhere its children must be listed first
    sys.path[:] = filter(None, import_path)
    _end_descendants(os.getpid(), grace)
    return code


def _bind_to(parent: int) -> Callable[[], None] | None:
    """Have SIGTERM sent here when `parent` dies. Returns what does the same for a child."""
    if sys.platform == "linux":
        import ctypes

        prctl = ctypes.CDLL(None).prctl
        prctl(_PR_SET_CHILD_SUBREAPER, 1)  # orphans become our children, so none can hide
        prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        if os.getppid() != parent:
            raise _Dismissed(signal.SIGTERM)
        return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    threading.Thread(target=_outlive, args=[parent], daemon=True).start()
    return None


def _outlive(parent: int) -> None:
    import site

    site.main()
    import psutil

    with contextlib.suppress(psutil.Error):
        psutil.Process(parent).wait()
    _end_descendants(os.getpid(), _GRACE_SECONDS)


def _wait_for(cli: subprocess.Popen[bytes]) -> int:
    if sys.platform == "win32":
        return cli.wait()
    while (ended := os.wait())[0] != cli.pid:  # adopted orphans are ours to reap
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


def _end_descendants(pid: int, grace: float) -> None:
    import psutil

    def send(end: Callable[[psutil.Process], None], patience: float) -> bool:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = psutil.Process(pid).children(recursive=True)
            for process in family:
                with contextlib.suppress(psutil.Error):
                    end(process)
            psutil.wait_procs(family, timeout=patience)
            return bool(family)
        return False

    if grace and not send(psutil.Process.terminate, grace):
        return
    for _ in range(3):  # one may have been forked while the others were listed
        if not send(psutil.Process.kill, 0.5):
            return


if __name__ == "__main__":
    sys.exit(_keep())
