"""Frozen, validated descriptions of an experiment and the brain doing it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
