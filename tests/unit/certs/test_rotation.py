from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from certs.issuing import hosts_of, is_signed_by, read_certificates
from certs.rotation import Bundle, Policy, next_step
from certs.serving import ServingCertificate

START = datetime(2026, 1, 1, tzinfo=UTC)
POLICY = Policy(frozenset({"webhook.ns.svc"}), timedelta(days=90), timedelta(days=365), timedelta(hours=1))


def trusts(data, served, now):
    (leaf,) = read_certificates(served["tls.crt"])
    return now < leaf.not_valid_after_utc and any(
        is_signed_by(leaf, each) and now < each.not_valid_after_utc for each in read_certificates(data["ca.crt"])
    )


def codes(step):
    return [reason.code for reason in step.reasons]


@pytest.fixture
def data():
    return next_step({}, Bundle(), POLICY, START).data


def test_nothing_changes_until_a_third_of_the_lifetime_is_left(data):
    step = next_step(data, Bundle(), POLICY, START + timedelta(days=59))
    assert (step.data, step.reasons, step.due) == (data, (), START + timedelta(days=60))
    renewed = next_step(data, Bundle(), POLICY, step.due)
    assert codes(renewed) == ["CertificateRenewed"]
    assert renewed.data["ca.crt"] == data["ca.crt"]


@settings(max_examples=20)
@given(st.lists(st.integers(0, 20 * 24 * 60), min_size=30, max_size=30))
def test_whichever_side_hears_of_a_change_first_the_certificate_is_trusted(delays):
    """The controller may be up to twenty days late for every step."""
    step, seen = next_step({}, Bundle(), POLICY, START), set()
    for minutes in delays:
        now, before = step.due + timedelta(minutes=minutes), step.data
        step = next_step(before, Bundle(before["ca.crt"]), POLICY, now)
        assert step.reasons
        assert step.due > now
        assert trusts(step.data, step.data, now)
        assert trusts(before, step.data, now), "a pod has the new certificate, an API server the old bundle"
        assert trusts(step.data, before, now), "the other way round"
        seen.update(codes(step))
    assert seen == {"AuthorityRenewed", "CertificateRenewed", "AuthorityRetired"}


@pytest.mark.parametrize(
    "damaged", [["tls.crt"], ["tls.key"], ["ca.crt"], ["ca.key"], ["tls.crt", "tls.key", "ca.crt", "ca.key"]]
)
def test_damage_is_healed_without_distrusting_what_the_pods_still_serve(data, damaged):
    now = START + timedelta(days=1)
    step = next_step(data | dict.fromkeys(damaged, b"junk"), Bundle(data["ca.crt"]), POLICY, now)
    assert trusts(step.data, step.data, now)
    assert trusts(step.data, data, now)
    for _ in range(2):
        step = next_step(step.data, Bundle(), POLICY, step.due)
    assert len(read_certificates(step.data["ca.crt"])) == 1


def test_a_new_authority_signs_only_once_it_has_been_published_for_the_settling_time(data):
    old = Bundle(data["ca.crt"], START)
    step = next_step(data | {"ca.key": b"lost"}, old, POLICY, START)
    for _ in range(5):
        now, step = step.due, next_step(step.data, old, POLICY, step.due)
        assert (step.data["tls.crt"], step.due) == (data["tls.crt"], now + POLICY.settling)
    new = Bundle(step.data["ca.crt"], step.due - timedelta(minutes=1))
    step = next_step(step.data, new, POLICY, step.due)
    assert (step.data["tls.crt"], step.due) == (data["tls.crt"], new.written_at + POLICY.settling)
    assert codes(next_step(step.data, new, POLICY, step.due)) == ["CertificateRenewed"]


def test_a_new_name_is_covered_at_once(data):
    policy = Policy(
        frozenset({"other.ns.svc", "127.0.0.1"}), POLICY.leaf_lifetime, POLICY.authority_lifetime, POLICY.settling
    )
    assert hosts_of(read_certificates(next_step(data, Bundle(), policy, START).data["tls.crt"])[0]) == policy.hosts


def test_everything_is_replaced_after_a_very_long_outage(data):
    now = START + timedelta(days=1000)
    step = next_step(data, Bundle(data["ca.crt"]), POLICY, now)
    assert trusts(step.data, step.data, now)
    assert len(read_certificates(step.data["ca.crt"])) == 1


def test_a_half_swapped_pair_leaves_the_last_good_one_in_use(data, tmp_path):
    serving = ServingCertificate(tmp_path)
    assert "no usable tls.crt" in serving.problem()
    for name in ("tls.crt", "tls.key"):
        (tmp_path / name).write_bytes(data[name])
    first = serving.context()
    assert (serving.problem(), serving.expires()) == ("", (START + POLICY.leaf_lifetime).timestamp())

    newer = next_step({}, Bundle(), POLICY, START + timedelta(days=1)).data
    (tmp_path / "tls.crt").write_bytes(newer["tls.crt"])
    assert (serving.context(), serving.problem()) == (first, "")
    (tmp_path / "tls.key").write_bytes(newer["tls.key"])
    assert serving.context() is not first
