"""The time-uniform boundary methods. A tie goes to the earlier one."""

from tailcert.methods.boundaries.beta_binomial import BETA_BINOMIAL
from tailcert.methods.boundaries.budget_table import BUDGET_TABLE
from tailcert.methods.boundaries.doubling import DOUBLING
from tailcert.methods.boundaries.gamma_mixtures import GAMMA_EXPONENTIAL, GAMMA_POISSON
from tailcert.methods.boundaries.hajek_renyi import HAJEK_RENYI
from tailcert.methods.boundaries.normal_mixture import NORMAL_MIXTURE
from tailcert.methods.boundaries.stitching import STITCHING
from tailcert.methods.boundaries.tuned_mixture import SELF_NORMALISED, TUNED_MIXTURE
from tailcert.methods.registry import Registry

BOUNDARY_METHODS = Registry(
    TUNED_MIXTURE,
    BUDGET_TABLE,
    NORMAL_MIXTURE,
    BETA_BINOMIAL,
    GAMMA_POISSON,
    GAMMA_EXPONENTIAL,
    STITCHING,
    DOUBLING,
    HAJEK_RENYI,
    SELF_NORMALISED,
)
# A boundary is compared with the first of these that applies.
BASELINE_METHODS = Registry(DOUBLING, STITCHING)
