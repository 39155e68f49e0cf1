"""The drivers of the contract suite. Each module lists its own in `DRIVERS`, and imports its framework lazily."""

import pkgutil
from importlib import import_module


def all_drivers():
    modules = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return [driver for module in modules for driver in module.DRIVERS]
