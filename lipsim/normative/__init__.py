"""Ideal observers and actors: a belief, times a utility, gives an action."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
