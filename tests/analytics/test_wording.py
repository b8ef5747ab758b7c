import pytest

from oversight_health.analytics.wording import duration, listed, percent


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.03, "0.03 s"), (4, "4 s"), (59.7, "1 min"), (200, "3 min 20 s"), (7800, "2 h 10 min"), (86_399, "1 d")],
)
def test_durations(seconds, text):
    assert duration(seconds) == text


@pytest.mark.parametrize(
    ("share", "text"),
    [(1, "100%"), (0.99999, "99.9%"), (0.954, "95.4%"), (0.5, "50%"), (1e-6, "0.1%"), (None, "not known")],
)
def test_a_share_is_never_rounded_to_all_or_nothing(share, text):
    assert percent(share) == text


def test_long_lists_are_cut():
    assert [listed(list(letters), 3) for letters in ("a", "abc", "abcde")] == ["a", "a, b and c", "a, b and 3 more"]
