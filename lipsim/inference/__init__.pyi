from .fitting import fit as fit
from .goodness import ModelAgainstData as ModelAgainstData
from .goodness import model_against_data as model_against_data
from .recovery import Recovery as Recovery
from .recovery import recover as recover
from .results import Fit as Fit
from .results import Fits as Fits
from .starting import default_model as default_model
