import pytest
import torch

from keirin.nets.training.optimisers import Optimiser
from keirin.nets.training.schedules import learning_rate
from keirin.plugins.definition import TrainingSpec

CASES = [
    ("adamw", torch.optim.AdamW, {"weight_decay": 0.1}),
    ("adam", torch.optim.Adam, {"weight_decay": 0.1}),
    ("adam", torch.optim.Adam, {}),
    ("sgd", torch.optim.SGD, {}),
    ("sgd", torch.optim.SGD, {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("sgd", torch.optim.SGD, {"momentum": 0.9, "nesterov": True}),
    ("rmsprop", torch.optim.RMSprop, {}),
    ("rmsprop", torch.optim.RMSprop, {"momentum": 0.5, "weight_decay": 0.1}),
]


@pytest.mark.parametrize("clip", [{}, {"clip_value": 0.05}, {"clip_norm": 0.1}])
@pytest.mark.parametrize(("name", "reference", "options"), CASES)
def test_steps_equal_those_of_torch_optim(name, reference, options, clip):
    nets = []
    for _ in range(2):
        torch.manual_seed(0)
        nets.append(torch.nn.Sequential(torch.nn.Linear(5, 7), torch.nn.Tanh(), torch.nn.Linear(7, 1)))
    ours = Optimiser(nets[0], TrainingSpec(optimizer=name, **options, **clip))
    theirs = reference(nets[1].parameters(), lr=0.01, **options)
    for step in range(12):
        rows = torch.randn(16, 5)
        for net in nets:
            (net(rows) - 1).square().mean().backward()
        ours.step(lr=0.01, step=step)
        if "clip_value" in clip:
            torch.nn.utils.clip_grad_value_(nets[1].parameters(), clip["clip_value"])
        if "clip_norm" in clip:
            torch.nn.utils.clip_grad_norm_(nets[1].parameters(), clip["clip_norm"])
        theirs.step()
        theirs.zero_grad()
    torch.testing.assert_close(nets[0].state_dict(), nets[1].state_dict())


@pytest.mark.parametrize("width", [3, 9])
def test_muon_steps_as_torch_optims_does_and_leaves_the_rest_to_adamw(width):
    nets = []
    for _ in range(2):
        torch.manual_seed(0)
        nets.append(torch.nn.Sequential(torch.nn.Linear(5, width), torch.nn.Tanh(), torch.nn.Linear(width, 2)))
    ours = Optimiser(nets[0], TrainingSpec(optimizer="muon", weight_decay=0.1), is_bf16=True)
    hidden, *rest = nets[1].parameters()
    theirs = [
        torch.optim.Muon([hidden], lr=0.01, weight_decay=0.1, momentum=0.9, ns_steps=3, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, lr=0.01, weight_decay=0.1),
    ]
    for step in range(12):
        rows = torch.randn(16, 5)
        for net in nets:
            (net(rows) - 1).square().mean().backward()
        ours.step(lr=0.01, step=step)
        for optimiser in theirs:
            optimiser.step()
            optimiser.zero_grad()
    torch.testing.assert_close(nets[0].state_dict(), nets[1].state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("options", [{"optimizer": "adam"}, {"optimizer": "sgd", "momentum": 0.9}])
def test_a_dead_units_running_values_never_turn_denormal(options):
    net = torch.nn.Linear(2, 1, bias=False)
    optimiser, tiny = Optimiser(net, TrainingSpec(**options)), torch.finfo(torch.float32).tiny
    for step in range(1100):
        net.weight.grad = torch.tensor([[0.01, 0.01 * (step == 0)]])
        optimiser.step(lr=0.01, step=step)
        assert all(((value == 0) | (value.abs() >= tiny)).all() for value in optimiser.state().values())
    alive, dead = next(iter(optimiser.state().values()))[0].tolist()
    assert alive > 0.009 and dead == 0


def test_a_parameter_that_a_step_does_not_reach_is_left_alone():
    net = torch.nn.ModuleList([torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)])
    before, optimiser = [p.item() for p in net.parameters()], Optimiser(net, TrainingSpec(weight_decay=0.5))
    net[1](torch.ones(1)).backward()
    optimiser.step(lr=0.1, step=0)
    assert [p.item() == value for p, value in zip(net.parameters(), before, strict=True)] == [True, True, False, False]
    assert [bool(optimiser.state()[f"mean.{i}.bias"]) for i in (0, 1)] == [False, True]


@pytest.mark.parametrize("optimizer", ["adamw", "sgd", "rmsprop", "muon"])
def test_weights_that_a_net_moves_to_other_memory_still_learn(optimizer):
    """As a plugin's max-norm constraint does, or `flatten_parameters` of an LSTM on CUDA."""
    net = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Linear(3, 1))
    optimiser = Optimiser(net, TrainingSpec(optimizer=optimizer))
    net[0].weight.data = torch.renorm(net[0].weight.data, p=2, dim=0, maxnorm=1)
    before = net[0].weight.detach().clone()
    net(torch.ones(3)).backward()
    optimiser.step(lr=0.1, step=0)
    assert not torch.equal(net[0].weight, before)


def test_a_nets_own_factors_scale_the_rates_of_its_parameters():
    net = torch.nn.Linear(1, 1)
    net.lr_factor = {"weight": 0.1, "bias": 1.0}.get
    before = [parameter.item() for parameter in net.parameters()]
    net(torch.ones(1)).backward()
    Optimiser(net, TrainingSpec(optimizer="sgd")).step(lr=1.0, step=0)
    assert [old - new.item() for old, new in zip(before, net.parameters(), strict=True)] == pytest.approx([0.1, 1])


@pytest.mark.parametrize(
    ("training", "reference"),
    [
        (TrainingSpec(schedule="constant", epochs=6), lambda o: torch.optim.lr_scheduler.ConstantLR(o, 1.0)),
        (
            TrainingSpec(schedule="cosine", epochs=6, min_lr=1e-4),
            lambda o: torch.optim.lr_scheduler.CosineAnnealingLR(o, 24, 1e-4),
        ),
        (
            TrainingSpec(schedule="step", epochs=6, step_size=2, gamma=0.5),
            lambda o: torch.optim.lr_scheduler.StepLR(o, 8, 0.5),
        ),
    ],
)
def test_schedules_equal_those_of_torch_optim(training, reference):
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=training.lr)
    schedule = reference(optimiser)
    for step in range(24):
        assert learning_rate(training, step=step, steps_per_epoch=4) == pytest.approx(schedule.get_last_lr()[0])
        optimiser.step()
        schedule.step()
