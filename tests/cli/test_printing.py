from ske.cli.printing import print_table


def test_table_aligns_wide_characters(capsys):
    print_table(["name", "count", "F1"], [["作者", 1200, 0.5], ["  ab", 3, 1.0]])
    assert capsys.readouterr().out.splitlines() == [
        "name  count      F1",
        "作者  1,200  0.5000",
        "  ab      3  1.0000",
    ]


def test_table_neither_wraps_nor_interprets_markup(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("FORCE_COLOR", "1")
    text = "[bold]:smile:[/red]" + " 很长" * 200
    print_table([text, "count"], [[text, 1]])
    assert capsys.readouterr().out.splitlines() == [f"{text}  count", f"{text}      1"]
