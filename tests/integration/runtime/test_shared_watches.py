import re

from tests.support.features import Catalogue
from tests.support.waiting import eventually


def test_agents_features_and_oap_servers_share_one_watch_on_deployments(space, operator, stopped, request):
    def open_watches():
        series = r'apiserver_longrunning_requests{.*"deployments".*"cluster".*"WATCH".*} (\d+)'
        return sum(map(int, re.findall(series, space.client.text("/metrics"))))

    with stopped(operator.controller):
        eventually(lambda: open_watches() == 1)  # the controller manager's
    catalogue = Catalogue(space)
    request.addfinalizer(catalogue.close)
    catalogue.workload("web")
    feature = catalogue.feature("web", catalogue.check("web", "apps/v1", "Deployment"))
    catalogue.condition(feature, "Ready", "WorkloadNotReady")
    eventually(lambda: open_watches() == 2)
