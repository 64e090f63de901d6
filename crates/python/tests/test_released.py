"""The names and signatures of version 0.1, which every later release must keep. released.txt never changes."""

import inspect
import pkgutil
from pathlib import Path

import pytest


@pytest.mark.parametrize("line", Path(__file__).with_name("released.txt").read_text().splitlines())
def test_a_released_call_still_means_the_same(line):
    name, is_called, arguments = line.partition("(")
    if name.startswith("torch."):
        pytest.importorskip("torch")
    item = pkgutil.resolve_name(f"radonite.{name}")
    if not is_called:
        assert not callable(item)
        return
    released = inspect.signature(eval(f"lambda {arguments[:-1]}: None")).parameters
    now = {name: each for name, each in inspect.signature(item).parameters.items() if name != "self"}
    for place, then in enumerate(released.values()):
        assert then.default is ... or then.default is then.empty or now[then.name].default == then.default
        assert now[then.name].kind in (then.kind, then.POSITIONAL_OR_KEYWORD)
        assert then.kind == then.KEYWORD_ONLY or list(now)[place] == then.name
    added = [each for name, each in now.items() if name not in released]
    assert all(each.default is not each.empty or each.kind == each.VAR_KEYWORD for each in added)
