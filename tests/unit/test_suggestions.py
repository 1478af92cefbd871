import pytest
from hypothesis import given
from hypothesis import strategies as st

from keirin.errors import InputError, suggest
from keirin.spec.code_schema import load_code_spec

KEYS = ["stages", "seed", "labels", "max_epochs", "optimizer", "halving", "mlp", "tpe", "kernel", "Monthly Charges"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[("stage", "stages"), ("sead", "seed"), ("lables", "labels"), ("epochs", "max_epochs"), ("mpl", "mlp")],
        *[("optimiser", "optimizer"), ("halve", "halving"), ("tpi", "tpe"), ("kernel_size", "kernel")],
        ("monthly_charge", "Monthly Charges"),
    ],
)
def test_a_slip_is_put_right(typed, meant):
    assert suggest(typed, KEYS) == f'Did you mean "{meant}"?'


@pytest.mark.parametrize("typed", ["tags", "steps", "images", "tables", "channel", "solving"])
def test_another_word_with_like_letters_gets_the_list(typed):
    assert suggest(typed, KEYS).startswith('Choose from "stages", "seed", ')


@given(st.sampled_from([key for key in KEYS if len(key) > 3]), st.data())
def test_one_letter_lost_added_or_changed_is_always_a_slip(key, data):
    place = data.draw(st.integers(0, len(key) - 1))
    letters = data.draw(st.sampled_from(["", "q", f"q{key[place]}"]))
    assert suggest(key[:place] + letters + key[place + 1 :], KEYS) == f'Did you mean "{key}"?'


@pytest.mark.parametrize("spec", [{"width": [4, 16]}, {"search": {"width": [4, 16]}}])
def test_a_parameter_outside_the_space_is_shown_its_place(spec):
    with pytest.raises(InputError, match=r"width: Unknown key.*under search\.space"):
        load_code_spec({"function": "train.py:train", "maximize": "accuracy", **spec})
