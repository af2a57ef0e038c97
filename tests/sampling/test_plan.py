"""Which run follows which diagnosis."""

from types import SimpleNamespace

import pytest

from gsn_pymc.results.convergence import Diagnosis
from gsn_pymc.sampling.plan import plan

UNMIXED = Diagnosis(["R-hat"], 1.02, has_mixed=False, has_diverged=False)
DIVERGED = Diagnosis(["divergences"], 1.0, has_mixed=True, has_diverged=True)


@pytest.mark.parametrize(
    ("diagnoses", "accepts"),
    [
        ([UNMIXED] * 4, [0.95] * 3),
        ([UNMIXED, UNMIXED, DIVERGED, DIVERGED], [0.95, 0.95, 0.95, 0.995]),
        ([UNMIXED, DIVERGED, DIVERGED, DIVERGED], [0.95, 0.95, 0.995]),
    ],
)
def test_late_divergences_get_shorter_steps_unless_they_have_had_them(diagnoses, accepts):
    landscape, runs, tried = SimpleNamespace(has_proposal=False, target_accept=0.95), [], []
    for _, options in plan(landscape, "auto", runs):
        tried.append(options["target_accept"])
        runs.append(diagnoses[len(runs)])
    assert tried == pytest.approx(accepts)
