"""A race as a Keirin job spec."""

from typing import Any

from benchmarks.speed.peers.race import ETA, Net, Race


def definition_of(race: Race, net: Net) -> dict[str, Any]:
    training = {"optimizer": "adam", "lr": net.lr, "batch_size": race.batch_size, "schedule": "constant"}
    if race.kind == "table":
        return {"name": net.name, "family": "mlp", "params": {"widths": list(net.widths)}, "training": training}
    stages = ([{"type": "conv", "channels": width}, "max_pool", "batch_norm", "relu"] for width in net.widths)
    params = {"layers": [layer for stage in stages for layer in stage]}
    training |= {"warmup": 0.0, "crop": False, "flip": False, "cutout": False}
    return {"name": net.name, "family": "layers", "params": params, "training": training}


def spec_of(race: Race) -> dict[str, Any]:
    return {
        "seed": race.seed,
        "precision": "fp32",
        "refit": False,  # no peer trains its winner again
        "definitions": [definition_of(race, net) for net in race.nets.values()],
        "race": {"policy": "halving", "eta": ETA, "max_epochs": race.max_epochs},
    }
