"""From labelled photos to a clean dataset and a classifier whose test score can be believed."""

import lazy_loader

# The public names stand in __init__.pyi and load on first use, which keeps start-up quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
