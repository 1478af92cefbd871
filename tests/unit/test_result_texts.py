from keirin_cli import summary


def result(members, **scores):
    winner = {"name": members[0][0], "validation": {"auc": 0.9}, "test": {}, "baseline": {}, **scores}
    winner["members"] = [{"name": name, "epoch": 3, "weight": weight} for name, weight in members]
    job = {"metric": "auc", "task": "binary", "epochs_trained": 9, "seconds": 2.0, "spec": {"positive": None}}
    return list(summary.result({**job, "winner": winner}))


def test_an_ensembles_members_are_listed_by_weight():
    lines = result([("net", 0.25), ("trees", 0.75)], test={"auc": 0.8}, baseline={"auc": 0.5})
    assert lines[0].startswith("Winner: an ensemble of 2")
    assert [line.split() for line in lines[2:4]] == [["trees", "3", "0.750"], ["net", "3", "0.250"]]
    assert lines[4].startswith("Test auc: 0.8000")


def test_without_a_test_part_only_the_validation_score_is_shown_and_with_a_caution():
    lines = result([("net", 1.0)])
    assert lines[1].startswith("Validation auc: 0.9000 (likely too good")
    assert lines[3].split() == ["validation"]
