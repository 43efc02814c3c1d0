from turnwise._record.cell_run import CellLog, CellRun


def test_a_cell_is_withheld_by_its_id_or_its_text_until_it_runs_with_sharing_on():
    log = CellLog()
    log.add(CellRun(1, "a", "x = 1\r\n", is_shared=False), None)
    assert log.withheld.covers("a", "edited since")
    assert log.withheld.covers("a copy", "x = 1")
    assert not log.withheld.covers("b", "x = 2")
    log.withheld.release("a", "x = 1")
    assert not log.withheld.covers("a", "x = 1")
