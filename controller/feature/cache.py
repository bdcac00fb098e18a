"""The objects of one watch, found by their labels."""

from controller.feature.health import NotSynced, Outage, Unreadable
from controller.feature.query import Query
from controller.feature.readiness import CachedObject
from kube.client import Selection
from kube.errors import KubeError, NotFound
from kube.informer import Informer
from kube.reflector import Reflectors


class Cache:
    """An informer, and its health as its readers have been told it."""

    def __init__(self, reflectors: Reflectors, selection: Selection) -> None:
        self.informer: Informer[CachedObject] = Informer(
            reflectors, [selection], CachedObject.of, index=lambda obj: obj.labels, optional=True
        )
        self.listed = False
        self._selection = selection
        self._error: KubeError | None = None
        self._outage = Outage()

    def read(self, query: Query) -> list[CachedObject]:
        """Raises NotSynced or Unreadable."""
        if error := self._error:
            raise Unreadable(self._selection, error)
        if not self.listed:
            raise NotSynced
        if not query.labels:
            return self.informer.values()
        rarest = min(query.labels, key=self.informer.count)
        return list(filter(query.selects, self.informer.lookup(rarest)))

    def refresh_health(self) -> bool:
        """Call after each of the informer's attempts. Returns whether the readers have something new to learn."""
        listed, error = self.informer.synced.is_set(), self.informer.error
        if error is None or isinstance(error, NotFound):  # an API that has gone has no objects
            error = None
            self._outage.end()
        elif listed and not self._outage.note_failure():
            error = self._error
        if (listed, type(error)) == (self.listed, type(self._error)):
            return False
        self.listed, self._error = listed, error
        return True
