"""Simulate, store and analyse the neurons and behaviour of perceptual decisions.

Names load on first use, so that importing lipsim loads neither Numba nor Matplotlib.
`__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"
