"""What reaches the terminal."""

from pipeline_guardian.cli.main import main
from tests.support.builders import bundle, run
from tests.support.commands import guardian
from tests.support.samples import FAILING_TASK


def test_the_command_prints_text_within_the_terminals_width():
    result = guardian("analyze", FAILING_TASK)
    assert "SHOP.CORE.MERGE_ORDERS is failing" in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80
    assert "\x1b" not in result.stdout


def test_a_name_cannot_drive_the_terminal(saved, capsys):
    main(["analyze", saved(bundle(run("a\x1b[2J[red]\nb", 5, "x\x1b]0;y\x07")))])
    output = capsys.readouterr().out
    assert "\x1b" not in output
    assert "[2J[red]" in output


def test_colour_follows_the_terminal():
    assert "\x1b[1;31m" in guardian("analyze", FAILING_TASK, env={"FORCE_COLOR": "1", "TERM": "xterm"}).stdout
    colourless = guardian("analyze", FAILING_TASK, env={"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": "1"}).stdout
    assert "MERGE_ORDERS" in colourless and "31m" not in colourless
