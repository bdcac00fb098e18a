import pytest

from controller.skywalking.server.ports import service_ports
from tests.support.oapserver import spec_of, variables

ZIPKIN = variables(SW_RECEIVER_ZIPKIN="default", SW_QUERY_ZIPKIN="default")
OUTSIDE = [{"type": "NodePort"}, {"type": "LoadBalancer"}, {"externalIPs": ["192.0.2.1"]}]


def further_ports(live=None, **spec):
    ports = service_ports(spec_of(**spec), live)
    assert [each["port"] for each in ports[:3]] == [12800, 11800, 1234]
    return {each["port"]: each["targetPort"] for each in ports[3:]}


@pytest.mark.parametrize(
    ("spec", "ports"),
    [
        ({"version": "9.3.0"}, []),
        ({"version": "9.5.0"}, [9090]),
        ({"version": "10.4.0"}, [9090, 3100]),
        ({"version": "latest"}, [9090, 3100]),
        ({"version": "11.0.0"}, [17128, 9090, 3100]),
        ({"config": ZIPKIN}, [9090, 3100, 9411, 9412]),
        ({"version": "9.0.0", "config": ZIPKIN}, [9411]),
        ({"config": variables(SW_PROMQL="-", SW_RECEIVER_ZIPKIN="-", SW_QUERY_ZIPKIN="")}, [3100]),
        ({"service": {"externalPorts": ["zipkin"]}}, [9090, 3100, 9411]),
    ],
)
def test_the_service_offers_what_the_server_listens_on(spec, ports):
    assert list(further_ports(**spec)) == ports


@pytest.mark.parametrize("template", OUTSIDE)
def test_nothing_more_goes_outside_the_cluster_unless_it_is_named(template):
    spec = {"version": "11.0.0", "config": ZIPKIN}
    assert further_ports(**spec, service={"template": template}) == {}
    assert list(further_ports(**spec, service={"template": template, "externalPorts": ["logql"]})) == [3100]


@pytest.mark.parametrize(("value", "target"), [("19090", 19090), ("0", 9090), ("70000", 9090), ("$(PORT)", 9090)])
def test_a_port_follows_its_variable(value, target):
    assert further_ports(config=variables(SW_PROMQL_REST_PORT=value))[9090] == target


@pytest.mark.parametrize(("name", "port"), [("grafana", 9090), ("promql", 80)])
def test_a_port_that_somebody_added_by_hand_is_not_replaced(name, port):
    assert list(further_ports({"spec": {"ports": [{"name": name, "port": port}]}})) == [3100]
