import pytest

from oversight_health.cli.app import main
from oversight_health.workspace import Workspace


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [(ValueError("hunter22"), 2, "(ValueError)"), (KeyboardInterrupt(), 130, "Stopped.")],
)
def test_a_fault_or_ctrl_c_is_not_taken_for_an_alert(monkeypatch, capsys, fault, code, message):
    def fail(*_):
        raise fault

    monkeypatch.setattr(Workspace, "read", fail)
    monkeypatch.setattr("sys.argv", ["oversight", "check", "--sample"])
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    monkeypatch.setattr("sys.setswitchinterval", lambda _: None)
    monkeypatch.delenv("OVERSIGHT_DEBUG")
    with pytest.raises(SystemExit) as stopped:
        main()
    printed = capsys.readouterr().err
    assert stopped.value.code == code
    assert message in printed
    assert "hunter22" not in printed
