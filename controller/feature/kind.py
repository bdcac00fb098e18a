"""Feature and FeatureSet, as the controller and the command line see them."""

from controller.feature.reconciler import FeatureReconciler
from controller.feature.sets import FeatureSetReconciler
from controller.runtime.kind import Kind, Upstream

FEATURES = Kind(
    reconcilers=(FeatureReconciler, FeatureSetReconciler),
    upstream=Upstream("kube-ui-server", does_more=True),
)
