from .core.errors import BadImageError as BadImageError
from .core.errors import BirdsError as BirdsError
from .core.errors import RequestError as RequestError
from .core.errors import UnfinishedError as UnfinishedError
from .core.images import load_image as load_image
