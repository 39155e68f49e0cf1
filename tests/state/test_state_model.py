"""Random histories, against a model that keeps every event."""

import random
from fractions import Fraction

import pytest

from guardrails.state import Tracker

WORDS = [f"w{number}" for number in range(60)]


def random_value(rng, kind):
    if kind == "sum":
        return rng.choice([0, rng.randrange(100), rng.randrange(10_000) / 100, 1e-7])
    return rng.sample(WORDS, rng.choice([0, 1, 1, 2, 40])) if kind in ("set", "text") else None


def total(kind, values):
    return len(values) if kind == "count" else float(sum(Fraction(str(value)) for value in values))


@pytest.mark.parametrize("kind", ["count", "sum", "flag", "set", "text"])
@pytest.mark.parametrize(("seed", "window"), [(1, None), (2, 60), (3, 600)])
def test_a_tracker_agrees_with_the_model_or_errs_toward_refusing_by_one_slot(manager, clock, kind, seed, window):
    rng = random.Random(seed)
    tracker = Tracker("p/t", kind, window=window)
    history = {"a": [], "b": []}
    span = window or 10**6
    for _ in range(300):
        clock.now += rng.choices([0, 0.25, 1, 7, 60, 590], [30, 60, 60, 15, 2, 1])[0]
        per, value = rng.choice("aaaab"), random_value(rng, kind)

        def work(transaction, key=tracker.key(per), value=value):  # noqa: B008
            transaction.add(tracker, key, value)
            return transaction.read(tracker, key)

        seen = manager.transact(work)
        inside = [old for at, old in history[per] if at > clock.now - span]
        if kind in ("count", "sum"):
            nearly = [old for at, old in history[per] if at > clock.now - span * 61 / 60]
            assert total(kind, inside) <= seen <= total(kind, nearly)
            assert bool(seen) == bool(total(kind, inside))
        elif kind == "flag":
            assert seen == bool(inside)
        else:
            holds = seen.mentions if kind == "text" else seen.__contains__
            assert sorted(seen) == sorted(filter(holds, WORDS)) == sorted({word for old in inside for word in old})
        history[per].append((clock.now, value))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("location", ["memory"], indirect=True)
def test_a_limit_of_up_to_sixteen_is_exact(manager, add, clock, seed):
    rng = random.Random(seed)
    tracker = Tracker("p/t", "count", window=60)
    allowed = []
    for _ in range(1000):
        clock.now += rng.choice([0, 0.125, 0.25, 3])
        count = sum(at > clock.now - 60 for at in allowed)
        assert manager.value(tracker, "s1") == count
        if count < 16:
            add(tracker)
            allowed.append(clock.now)
