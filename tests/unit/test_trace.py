from turnwise._session.status import MAX_TRACE, EventLog


def test_the_trace_keeps_only_its_newest_events():
    trace = EventLog()
    for number in range(MAX_TRACE + 1):
        trace.add("event", f"{number}\nand more")
    assert [line.split(maxsplit=1)[1] for line in trace.lines()[:: MAX_TRACE - 1]] == [
        "event 1 and more",
        f"event {MAX_TRACE} and more",
    ]
