"""Services with ready pods, whose agent gets good and bad revisions. Nobody deploys them, so every rollout is ours."""

from contextlib import contextmanager

from kube.objects import condition_of
from kube.resources import DEPLOYMENTS
from kubegraft.sandbox.kubelet import SimulatedKubelet
from tests.chaos.users import Violation, insist
from tests.support import fleet
from tests.support.lightrun import ENABLED, SECRET, agent, image_of
from tests.support.space import Space

COUNT = 10
LIMIT = 5


class Services:
    def __init__(self, space):
        self._space, self._image, self._touched = space, fleet.image("good"), {}
        self.peak = 0
        space.create(SECRET)
        fleet.start(space, *(fleet.service(name=f"service-{number}") for number in range(COUNT)))
        space.create(fleet.paced(self._image))

    @property
    def bad_revisions(self):
        return len(self._touched)

    def change_agent(self, fate):
        self._image = fleet.image(fate)
        insist(lambda: fleet.set_image(self._space, self._image))

    def move_on(self, random):
        """Good and bad take turns. Most get the time to play out, and some are overtaken."""
        bad, overtake = random.choice(["crash", "absent"]), random.random() < 0.05
        stored = insist(lambda: self._space.get(agent()))
        progress = condition_of(stored, "RolledOut") or {}
        is_seen = progress.get("observedGeneration") == stored["metadata"]["generation"]
        if overtake or (is_seen and progress["reason"] in ("Complete", "Halted")):
            self.change_agent(bad if self._image.startswith("good") else "good")

    def keep_to_the_limits(self):
        """A list is one moment of the cluster, so what it shows did hold at once."""
        deployments = insist(lambda: self._space.items(DEPLOYMENTS))
        rolling = [each["metadata"]["name"] for each in deployments if fleet.replica_counts(each) != {1}]
        self.peak = max(self.peak, len(rolling))
        if len(rolling) > LIMIT:
            raise Violation(f"{len(rolling)} workloads rolled at once: {rolling}")
        for each in deployments:
            if not each["status"].get("readyReplicas"):
                raise Violation(f"{each['metadata']['name']} has no ready pod")
            if (image := image_of(each)) and not image.startswith("good"):
                self._touched.setdefault(image, set()).add(each["metadata"]["name"])
                if len(self._touched[image]) > 1:
                    raise Violation(f"the bad revision {image} reached {sorted(self._touched[image])}")

    def have_settled(self):
        self.keep_to_the_limits()
        stored, deployments = self._space.get(agent()), self._space.items(DEPLOYMENTS)
        progress, images = condition_of(stored, "RolledOut"), {image_of(each) or "good" for each in deployments}
        assert progress["observedGeneration"] == stored["metadata"]["generation"], progress
        assert all(map(fleet.is_complete, deployments)), progress
        if self._image.startswith("good"):
            assert (progress["reason"], images) == ("Complete", {self._image}), progress
        else:
            assert progress["reason"] == "Halted", progress
            assert all(image.startswith("good") for image in images), images
        return True


@contextmanager
def running(cluster):
    space = Space(cluster, ENABLED)
    with SimulatedKubelet(space.client, space.name, fleet.by_image, start_seconds=0.7):
        yield Services(space)
