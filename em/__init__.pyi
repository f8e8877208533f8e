from .core.errors import FitWarning as FitWarning
from .core.errors import InputError as InputError
from .core.forms import FORM_NAMES as FORM_NAMES
from .estimators.em_mixture import EMMixture as EMMixture
from .estimators.paths import em_paths as em_paths
