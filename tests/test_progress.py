"""Progress where there is no terminal."""

from relook import progress


def test_a_chunk_counts_only_once_it_has_been_worked_on(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LOG_LINES", -1)
    for chunk in progress.tracked([["a", "b", "c"], ["d"]], "dev", total=4):
        progress.say("".join(chunk))
    lines = [line.partition(",")[0] for line in capsys.readouterr().err.splitlines()]
    assert lines == ["dev: 0%", "abc", "dev: 75%", "d", "dev: 100%"]


def test_quick_work_says_nothing(capsys):
    assert list(progress.tracked([["a"], ["b"]], "dev", total=2)) == [["a"], ["b"]]
    assert capsys.readouterr() == ("", "")
