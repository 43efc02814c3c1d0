"""`ask_each` from a plain script, on the real CLI."""

import asyncio
import base64
import contextlib
import io
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Literal

import pandas as pd
import PIL.Image
import psutil
import pydantic
import pytest

import turnwise
from support import machine
from support.model import Gate, dropped_after, near_the_limit
from support.rows import workers
from turnwise._offline.server import Answer
from turnwise._rows import job, pace, worker

BUSY = Answer(status=429, headers=[("retry-after-ms", "1")])
FILTERED = Answer(status=400, error="Output blocked by content filtering policy")
SPEND_LIMIT = "You have reached your specified workspace API usage limits."


def failure(*arguments, **options):
    with pytest.raises(turnwise.RowsError) as caught:
        turnwise.ask_each(*arguments, **options)
    return caught.value


@pytest.mark.quick
def test_a_column_is_labelled_in_order_and_only_once(rows, capsys, monkeypatch):
    reviews = pd.Series(["late", None, "fine", "late", float("nan")], index=[7, 7, 3, "a", 0])
    rows.answer = lambda row, _: {"late": "Yes", "fine": '"no"'}[row]

    def label():
        labels = turnwise.ask_each("A complaint?", reviews, returns=Literal["yes", "no"], workers=2)
        assert labels.index is reviews.index or labels.index.equals(reviews.index)
        return labels.tolist()

    assert (label(), rows.take()) == (["yes", None, "no", "yes", None], ["fine", "late"])
    monkeypatch.setattr(subprocess, "Popen", None)  # so that no CLI can start
    assert (label(), rows.take()) == (["yes", None, "no", "yes", None], [])
    first, second = capsys.readouterr().err.splitlines()
    assert first.startswith("5 rows: 3 answered, 2 missing · ") and first.endswith("scripted model, not Claude")
    assert second.startswith("5 rows: 3 cached, 2 missing · $0.00 · claude-")


def test_each_row_is_alone_and_is_never_a_command_or_a_mention(cli, rows, folder):
    (folder / "notes.txt").write_text("NOT-FOR-THE-MODEL")
    (folder / "CLAUDE.md").write_text("NOT-FOR-THE-MODEL")
    machine.add_hook(Path(os.environ["HOME"]), f"touch {folder}/hook-ran")
    texts = ["see @notes.txt", "/cost", "/clear", "!touch made", " Zürich\r\n東京 "]
    assert turnwise.ask_each("Shout, as in @notes.txt", texts, workers=1) == [text.upper() for text in texts]
    sizes = set()
    for text, prompt in zip(texts, rows.prompts, strict=True):
        sent = json.dumps(prompt.body, separators=(",", ":"))
        assert (sent.count("<row>\\n"), prompt.earlier, prompt.body["tools"]) == (1, [], [])
        assert "NOT-FOR-THE-MODEL" not in sent and str(folder) not in sent
        sizes.add(len(sent) - len(json.dumps(text)))
    assert len(sizes) == 1 and max(sizes) < 2500
    assert "cache_control" not in sent  # this prompt is too short for the cache, and a marked row costs extra
    assert sorted(path.name for path in folder.iterdir()) == ["CLAUDE.md", "notes.txt"]
    assert not list(Path(os.environ["HOME"]).glob(".claude/projects/**/*.jsonl"))


def test_a_long_prompt_has_a_cache_mark_of_its_own_ahead_of_every_row(cli, rows):
    """The API reuses only a prefix that ends at a mark, in the order tools, system, messages, under equal settings."""
    prompt = "Follow the codebook. " * 500
    rows.answer = lambda row, attempt: "many" if attempt == 1 and row.startswith("Another") else "1"
    texts = ["The first of several rows", "Another one, which is asked twice", PIL.Image.new("RGB", (9, 9))]
    turnwise.ask_each(prompt, texts, returns=int, workers=2)
    bodies = [{key: it.body[key] for key in it.body.keys() - {"messages", "metadata"}} for it in rows.prompts]
    assert bodies == [bodies[0]] * 4
    shared = bodies[0]["system"][-1]
    assert (prompt in shared["text"], "JSON Schema" in shared["text"], "cache_control" in shared) == (True, True, True)


def test_images_and_pdfs_reach_the_model_and_a_bad_file_fails_with_no_call(cli, rows, folder):
    def describe(prompt):
        sources = [it["source"] for it in prompt.body["messages"][0]["content"] if "source" in it]
        data = base64.b64decode(sources[0]["data"])
        return data.decode() if "pdf" in sources[0]["media_type"] else str(PIL.Image.open(io.BytesIO(data)).size)

    PIL.Image.new("RGB", (30, 20)).save(folder / "a.jpg")
    (folder / "b.pdf").write_text("%PDF-1.4 a report")
    (folder / "c.png").write_text("no picture")
    rows.answer = lambda *_: describe
    record = {"id": 1, "photo": PIL.Image.new("L", (5, 6))}
    error = failure("What is it?", [Path("a.jpg"), record, Path("b.pdf"), Path("c.png"), Path("d.png")], workers=1)
    assert error.results == ["(30, 20)", "(5, 6)", "%PDF-1.4 a report", None, None]
    assert "c.png is not a PDF, nor an image" in str(error.errors[3]) and "No such file" in str(error.errors[4])
    assert rows.take() == ["[attachment 1]", "[attachment 1]", '{"id": 1, "photo": "[attachment 1]"}']


def test_a_misfit_is_retried_with_its_error_and_a_failed_row_loses_no_other(rows, capsys):
    class Score(pydantic.BaseModel):
        stars: int = pydantic.Field(le=5)

    def answer(row, attempt):
        if row == "refused":
            return FILTERED
        return json.dumps({"stars": 9 if row == "never" or (row, attempt) == ("second", 1) else 4})

    rows.answer = answer
    texts, four = ["second", "never", "refused", "first"], Score(stars=4)
    error = failure("Score it.", texts, returns=Score, workers=1, retries=1)
    assert (error.results, list(error.errors)) == ([four, None, None, four], [1, 2])
    assert (error.errors[1].raw, rows.asked.count("never")) == ('{"stars": 9}', 2)
    assert str(error).splitlines()[:3] == [
        "2 of 4 rows failed.",
        '  row 1: The answer does not fit (stars: 9 is not less than or equal to 5): {"stars": 9}',
        f"  row 2: API Error: 400 {FILTERED.error}",
    ]
    assert "conversation" not in str(error)
    retry = "".join(rows.prompts[1].texts)
    assert '{"stars": 9}' in retry and "less than or equal to 5" in retry
    rows.take()
    assert turnwise.ask_each("Score it.", texts, returns=Score, errors="none", workers=1) == error.results
    assert set(rows.take()) == {"never", "refused"}
    assert "row 2: API Error: 400" in capsys.readouterr().err


def test_an_answer_without_its_file_or_after_a_refusal_is_no_answer(cli, rows):
    def answer(prompt):
        if '"base64"' in json.dumps(prompt.body):
            return Answer(
                status=400, error="messages.0.content.4.pdf.source.base64.data: The PDF specified was not valid."
            )
        return Answer(["The start"], stop_reason="refusal") if "risky" in prompt.texts[-1] else "Looks right."

    rows.answer, rows.other = lambda *_: answer, lambda _: Answer(["I cannot go on."])
    error = failure("Sum it up.", [b"%PDF-1.4 damaged", "risky", "fine"], workers=1)
    assert error.results == [None, None, "Looks right."]
    assert "could not read" in str(error.errors[0]) and str(error).startswith("2 of 3 rows failed.")


def test_an_answer_in_several_pieces_is_whole(cli, rows, shown, monkeypatch):
    def answer(row, attempt):
        if row == "dropped":
            return dropped_after("5", monkeypatch) if attempt == 1 else "56"  # the oldest CLI does not go on
        return Answer(["2"], earlier_blocks=["1"]) if row == "blocks" else Answer(["3"], stop_reason="max_tokens")

    rows.answer, rows.other = answer, lambda prompt: Answer(["6" if "dropped" in "".join(prompt.earlier) else "4"])
    assert turnwise.ask_each("Count.", ["blocks", "long", "dropped"], returns=int, workers=1) == [12, 34, 56]
    (warning,) = shown[-1].warnings
    assert warning.startswith("row 1: " if cli else "row 1, row 2: ") and "where the parts meet" in warning


def test_an_error_that_is_known_to_be_the_rows_fails_only_that_row(cli, rows):
    errors = {
        "long": Answer(status=400, error="prompt is too long: 300000 tokens > 200000 maximum"),
        "large": Answer(status=413, error="Request exceeds the maximum allowed number of bytes."),
        "filtered": FILTERED,
        "declined": Answer(stop_reason="refusal"),
        "endless": Answer(["and on "], stop_reason="max_tokens"),
    }
    rows.answer = lambda row, _: errors.get(row)
    rows.other = lambda prompt: errors["endless" if "endless" in "".join(prompt.earlier) else "declined"]
    assert turnwise.ask_each("Shout.", [*errors, "fine"], workers=1, errors="none") == [*[None] * 5, "FINE"]


@pytest.mark.parametrize(("status", "words"), [(400, SPEND_LIMIT), (402, "The card is overdue for too long.")])
def test_any_other_error_that_repeats_stops_the_run(cli, rows, status, words):
    rows.answer = lambda row, _: None if row == "a" else Answer(status=status, error=words)
    error = failure("Shout.", list("abcdefghijkl"), workers=1, errors="none")
    assert str(error).startswith(f"API Error: {status} {words}\nNo answer yet for 11 of 12 rows.")
    assert (error.results[0], set(rows.asked)) == ("A", {"a", "b", "c"})


def test_an_answer_from_another_model_is_said_to_be(rows, shown):
    def only_another_model(prompt):
        return Answer(status=404) if prompt.body["model"] == rows.prompts[0].body["model"] else "A"

    rows.answer = lambda row, _: only_another_model if row == "a" else None
    assert turnwise.ask_each("Shout.", ["a", "b", "c"], workers=1) == ["A", "B", "C"]
    asked, *_, other, _, again = (prompt.body["model"] for prompt in rows.prompts)
    assert again == asked != other
    assert shown[-1].models == (f"{asked} for 2", f"{other} for 1")


@pytest.mark.parametrize("login", [None, "wrong"])
def test_a_missing_login_fails_once(rows, env, login):
    if login is None:
        del env["ANTHROPIC_API_KEY"]
    rows.answer = lambda *_: Answer(status=401)
    error = failure("Shout.", map(str, range(500)), workers=2, errors="none")
    assert str(error).count("turnwise cli auth login") == 1 and "No answer yet for 500 of 500 rows." in str(error)
    assert "conversation" not in str(error)
    assert set(rows.asked) <= {"0", "1"}


def test_a_failed_row_has_the_apis_own_words_and_no_advice_about_a_conversation(rows):
    rows.answer = lambda *_: Answer(status=400, error="Not this row. Run this again to retry.")
    assert str(failure("Shout.", ["a"]).errors[0]).endswith("Not this row. Run this again to retry.")


def test_a_row_that_always_kills_its_cli_has_no_advice_about_a_conversation(rows):
    rows.answer = lambda *_: workers()[0].kill()
    said = str(failure("Shout.", ["a"], workers=1).errors[0])
    assert ("signal 9" in said, "kept" in said) == (True, False)


def test_a_cli_that_cannot_start_fails_once(rows, env):
    env["TURNWISE_CLI"] = "/no/such/cli"
    assert str(failure("Shout.", map(str, range(500)))).count("The CLI was not found") == 1


def test_it_stops_at_the_budget_and_goes_on_from_there(rows, shown):
    texts = [f"row {number:02}" for number in range(12)]
    turnwise.ask_each("Shout.", texts[:1])
    error = failure("Shout.", texts, max_budget_usd=3.5 * shown[-1].cost, workers=2, errors="none")
    assert "max_budget_usd is" in str(error) and error.results == [*map(str.upper, texts[:5]), *[None] * 7]
    assert turnwise.ask_each("Shout.", texts, workers=2) == list(map(str.upper, texts))
    assert rows.take() == texts


def test_a_subscription_stops_at_its_first_warning(rows, env):
    del env["ANTHROPIC_API_KEY"]
    env["CLAUDE_CODE_OAUTH_TOKEN"] = "scripted"
    rows.answer = lambda row, _: near_the_limit("C", time.time() + 3600) if row == "c" else None
    error = failure("Shout.", ["a", "b", "c", "d", "e"], workers=1)
    assert error.results == ["A", "B", "C", None, None]
    assert "limit is nearly reached. It resets on " in str(error) and "API key" in str(error)


@pytest.mark.parametrize("limits", [{"status": "rejected"}, {"status": "allowed", "overage-in-use": "true"}])
def test_a_subscription_stops_once_it_is_billed_for_extra_usage(cli, rows, env, limits):
    del env["ANTHROPIC_API_KEY"]
    env["CLAUDE_CODE_OAUTH_TOKEN"] = "scripted"
    headers = [
        (f"anthropic-ratelimit-unified-{name}", it) for name, it in (limits | {"overage-status": "allowed"}).items()
    ]
    rows.answer = lambda row, _: Answer([row], headers=headers)
    error = failure("Echo.", ["a", "b"], workers=1, errors="none")
    assert error.results == ["a", None] and "billed for extra usage" in str(error)


def test_it_slows_down_on_a_429_and_recovers(rows, shown, monkeypatch):
    monkeypatch.setattr(pace, "FIRST_PAUSE_SECONDS", 0.5)
    monkeypatch.setattr(job, "TICK_SECONDS", 0.01)
    together = threading.Barrier(2, timeout=30)

    def answer(row, attempt):
        if row in ("18", "19"):
            together.wait()  # so both workers are busy again
        return BUSY if row in ("0", "1") and attempt <= 3 else None

    rows.answer, texts = answer, list(map(str, range(20)))
    assert turnwise.ask_each("Shout.", texts, workers=2, retries=0) == texts
    assert {"rate limited, 1 of 2 workers", "rate limited, waiting 1 s"} <= {progress.pacing for progress in shown}


@pytest.mark.parametrize(("name", "value", "clis"), [("MAX_GROWTH_BYTES", -(2**40), 2), ("MAX_ROWS", 5, 3)])
def test_a_worker_that_grows_is_replaced(rows, monkeypatch, name, value, clis):
    monkeypatch.setattr(worker, name, value)
    rows.answer = lambda *_: " ".join(str(cli.pid) for cli in workers())
    assert len(set(turnwise.ask_each("Who?", range(12), workers=1))) == clis


def test_cancelling_the_await_leaves_no_process_and_keeps_the_answers(rows):
    gate = Gate()
    rows.answer = lambda row, attempt: gate if (row, attempt) == ("b", 1) else None

    async def main():
        task = asyncio.create_task(turnwise.ask_each_async("Shout.", ["a", "b"], workers=1))
        await asyncio.to_thread(gate.reached)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert not workers()
        return await turnwise.ask_each_async("Shout.", ["a", "b"])

    assert (asyncio.run(main()), rows.take()) == (["A", "B"], ["a", "b", "b"])


def test_429s_misfits_killed_workers_an_interrupt_and_a_kill_end_with_every_row_right(rows, folder):
    """Three runs of one script. The first is interrupted, the second is killed, and the third ends."""
    chance, numbers, paid_twice = random.Random(15), range(60), []
    troubles = {str(it): chance.choices(["busy", "misfit", "kill", None], [1, 2, 1, 14], k=2) for it in numbers}
    endings = {"20": signal.SIGINT, "40": signal.SIGKILL}
    assert {"busy", "misfit", "kill"} < {first for first, _ in troubles.values()}

    def answer(row, attempt):
        lines = (json.loads(line) for line in (folder / "cache").read_text().splitlines(True) if "\n" in line)
        if f"{row}00" in (line["answer"] for line in lines):
            paid_twice.append(row)
        if row in endings:
            left.extend(machine.descendants(run.pid))
            run.send_signal(endings.pop(row))
        trouble = troubles[row].pop(0) if troubles[row] else None
        for cli in workers(run.pid)[:1] if trouble == "kill" and run.poll() is None else ():
            with contextlib.suppress(psutil.Error):
                cli.kill()
        return {"busy": BUSY, "misfit": "I cannot say."}.get(trouble, f"{row}00")

    rows.answer, left, codes = answer, [], []
    code = (
        "import turnwise; print(turnwise.ask_each('Times 100?', range(1, 60), returns=int, workers=3, cache='cache'))"
    )
    for _ in range(3):
        run = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        out, err = run.communicate()
        codes.append(run.returncode)
        machine.eventually(lambda: all(map(machine.is_gone, left)))
    assert codes == [-signal.SIGINT, -signal.SIGKILL, 0], err
    assert (json.loads(out), paid_twice) == ([100 * it for it in numbers[1:]], [])
    answers = [json.loads(line)["answer"] for line in (folder / "cache").read_text().splitlines()]
    assert sorted(int(it) for it in answers if it.isdigit()) == json.loads(out)
