"""A recording as a file: reading, writing and moving it."""

import json
import resource
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from turnwise import TurnwiseError
from turnwise import _jsonl as jsonl
from turnwise._driver.events import Decided, Decider
from turnwise._record import recorded
from turnwise._record.facts.kind import steady
from turnwise._record.stored import moving
from turnwise._record.stored.recording import Recording

FIXTURE = Path(__file__).parents[1] / "fixtures/recording-1.turns.jsonl"


def test_format_1_says_by_its_words_that_nobody_could_be_asked(folder):
    turn = json.loads(FIXTURE.read_text().splitlines()[0])
    notes = ["Denied, since nobody can be asked here.", "Denied."]
    turn["events"] = [{"type": "decision", "id": "call", "allowed": False, "text": note} for note in notes]
    (path := folder / "x").write_text(json.dumps(turn))
    assert [it.by.name for it in Recording(path).since()[0].contents] == ["NOBODY", "USER"]


@pytest.mark.parametrize("by", Decider)
def test_a_refusal_can_be_recorded_whoever_made_it(by):
    event = recorded.event_of(Decided("call", False, "Its arguments do not fit.", by))
    assert (event.allowed, event.text) == (False, "Its arguments do not fit.")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"<<<<<<< HEAD\n", "merge marker"),
        (b'{"version":3}\n', "newer Turnwise"),
        (b'{"version":1,"id"\n', "not valid JSON"),
        (b"notes without a newline", "not valid JSON"),
        (b'{"version":1}', "not a recorded turn"),
        (b'"\xe9"\n', "not UTF-8"),
    ],
)
def test_a_damaged_recording_is_named_by_its_line(folder, line, cause):
    (path := folder / "x").write_bytes(FIXTURE.read_bytes() + line)
    with pytest.raises(TurnwiseError, match=f"line 3: .*{cause}"):
        Recording(path)


def test_writers_at_the_same_time_corrupt_nothing(folder):
    entries = [{"version": 1, "number": number, "padding": "x" * 100_000} for number in range(60)]
    with ProcessPoolExecutor(4) as pool:
        list(pool.map(jsonl.append, [folder / "x"] * 60, entries))
    read = [json.loads(line) for _, line in jsonl.lines((folder / "x").read_bytes())]
    assert sorted(read, key=lambda entry: entry["number"]) == entries


def test_a_disk_that_fills_in_mid_line_leaves_the_file_as_it_was(folder):
    shutil.copy(FIXTURE, path := folder / "x")
    with ProcessPoolExecutor(1) as pool, pytest.raises(OSError, match="too large"):
        pool.submit(resource.setrlimit, resource.RLIMIT_FSIZE, (2000, 2000)).result()
        pool.submit(jsonl.append, path, {"version": 1, "padding": "x" * 5000}).result()
    assert path.read_bytes() == FIXTURE.read_bytes()


def test_a_progress_bars_rate_and_a_librarys_place_do_not_count():
    def output(rate=31.01, home="/home/ann/.venv/lib/python3.11", loss=0.1):
        return steady(
            f"100%|██| 3/3 [00:00<00:00, {rate}it/s, loss={loss}]\n{home}/site-packages/a/b.py:12: FutureWarning: x\n"
            f'  File "{home}/site-packages/pandas/core/frame.py", line 3816, in get_loc'
        )

    assert output() == output(rate=9.5, home="/opt/conda/lib/python3.12") != output(loss=0.2)


def write(path, *ids, after=None):
    path.write_text("".join(json.dumps({"version": 2, "id": id, "after": after}) + "\n" for id in ids))


def ids_by_file(folder):
    return {it.name: [json.loads(line)["id"] for line in it.read_text().splitlines()] for it in folder.glob("*.jsonl")}


def test_each_earlier_recording_is_set_aside_under_a_name_of_its_own(tmp_path):
    for name in ("report.earlier.turns", "report.turns", "report.rows", "draft.turns"):
        write(tmp_path / f"{name}.jsonl", name)
    moving.move(tmp_path / "draft.ipynb", tmp_path / "report.ipynb", ["draft.turns"])
    assert ids_by_file(tmp_path) == {
        "report.turns.jsonl": ["draft.turns"],
        "report.earlier.turns.jsonl": ["report.earlier.turns"],
        "report.earlier-2.turns.jsonl": ["report.turns"],
        "report.earlier-2.rows.jsonl": ["report.rows"],
    }


@pytest.mark.parametrize(("after", "in_use"), [("first", []), (None, ["first", "second"])])
def test_turns_that_were_recorded_after_a_move_by_hand_join_the_rest(tmp_path, after, in_use):
    write(tmp_path / "report.turns.jsonl", "first")
    write(tmp_path / "draft.turns.jsonl", "second", after=after)
    moving.move(tmp_path / "draft.ipynb", tmp_path / "report.ipynb", in_use)
    assert ids_by_file(tmp_path) == {"report.turns.jsonl": ["first", "second"], "draft.earlier.turns.jsonl": ["second"]}
