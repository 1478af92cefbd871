import pytest

from keirin.errors import InputError
from keirin.settings import Settings


def test_settings_reach_a_child_process_unchanged(home, monkeypatch):
    for settings in (Settings(home=home), Settings(home=home, task_events=True, slots_per_gpu=3, cache_gib=0.5)):
        for name, value in settings.to_environment().items():
            monkeypatch.setenv(name, value)
        assert Settings.from_environment() == settings


@pytest.mark.parametrize(
    ("name", "value"), [("LEASE_SECONDS", "0"), ("CACHE_GIB", "4G"), ("SLOTS_PER_GPU", "1.5"), ("TASK_EVENTS", "maybe")]
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"KEIRIN_{name}", value)
    with pytest.raises(InputError, match=f'KEIRIN_{name} is "{value}"'):
        Settings.from_environment()
