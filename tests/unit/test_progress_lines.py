from types import SimpleNamespace

from keirin_cli import progress


def test_away_from_a_terminal_an_epoch_is_shown_now_and_then_and_every_ending(monkeypatch, capsys):
    lines = progress._Lines(None, {"epochs_trained": 0, "metric": "auc"})
    for second in range(1, 13):
        monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda second=second: second))
        data = {"name": "net", "epoch": second, "train_loss": None, "validation": None}
        lines({"id": second, "event": "definition.epoch", "data": data})
    lines({"id": 13, "event": "definition.status", "data": {"name": "net", "status": "pruned", "reason": None}})
    assert capsys.readouterr().err.splitlines() == ["net: epoch 1", "net: epoch 6", "net: epoch 11", "net: pruned"]
