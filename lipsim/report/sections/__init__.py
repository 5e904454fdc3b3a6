"""The sections of a recording's report, in the order of their modules' names. Importing one registers it."""

import importlib
import pkgutil

from ..registry import SECTIONS as SECTIONS
from ..registry import section as section

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
