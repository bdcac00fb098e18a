import pytest

from controller.armada.backoff import ActionFailed, Backoff
from controller.armada.helm.errors import HelmError


@pytest.mark.parametrize(
    ("cause", "lasting"),
    [
        ('cannot patch "a" with kind Job: Job.batch "a" is invalid: spec.template: field is immutable', True),
        ("YAML parse error on web/templates/a.yaml: error converting YAML to JSON", True),
        ("pre-upgrade hooks failed: job db-sync failed: BackoffLimitExceeded", True),
        ("values don't meet the specifications of the schema(s) in the following chart(s)", True),
        ("execution error at (web/templates/a.yaml:1:3): the Secret db is not there yet", False),
        ('failed calling webhook "a.example.com": connection refused', False),
        ('pods "a" is forbidden: exceeded quota: compute', False),
        ('template: a.yaml:1:3: executing "a.yaml" at <.Values.a.b>: nil pointer evaluating interface {}.b', True),
        ('template: a.yaml:1:3: executing "a.yaml" at <lookup>: error calling lookup: nodes is forbidden', False),
        ("context deadline exceeded", False),
        ('no matches for kind "Widget" in version "example.com/v1"', False),
    ],
)
def test_which_errors_cannot_heal(cause, lasting):
    assert HelmError("Failed", f"Error: {cause}").is_lasting == lasting


@pytest.mark.parametrize(
    ("lasting", "disruptive", "counts", "patient"),
    [(False, False, False, False), (True, False, True, False), (True, True, True, False), (False, True, True, True)],
)
def test_the_few_costly_tries_of_what_may_heal_are_spread_out(lasting, disruptive, counts, patient):
    failure = ActionFailed("Failed", "", lasting=lasting, disruptive=disruptive, install=False)
    assert (failure.counts, Backoff.after(failure, None).remaining > 20) == (counts, patient)
