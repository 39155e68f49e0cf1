"""The drivers of the contract suite. Each module here, other than `base`, lists its own in `HOSTS`."""

import pkgutil
from importlib import import_module


def all_hosts():
    names = [module.name for module in pkgutil.iter_modules(__path__) if module.name != "base"]
    return [host for name in names for host in import_module(f"{__name__}.{name}").HOSTS]
