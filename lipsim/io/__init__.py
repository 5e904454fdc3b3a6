"""Other people's formats, in and out. A format's library loads only when that format is used."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
