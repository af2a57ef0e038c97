from . import datasets as datasets
from . import stats as stats
from .builders.marginal import build_model as build_model
from .distributions.gsn import GSN as GSN
from .priors import Priors as Priors
from .steps.jump import GSNJump as GSNJump
