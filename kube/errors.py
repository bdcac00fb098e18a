"""What can go wrong between us and the API server."""

from kube.objects import Obj


class KubeError(Exception):
    """A request did not succeed. The text is fit to show to a person."""


class NoConfiguration(KubeError):
    """Neither a kubeconfig nor a pod's own account can be used."""


class Unreachable(KubeError):
    """No answer came. A write may or may not have been applied."""


class ApiError(KubeError):
    """The API server answered with a failure."""

    def __init__(self, status: Obj) -> None:
        super().__init__(status.get("message") or f"the API server answered {status.get('code')}")
        self.code: int = status.get("code", 0)
        self.reason: str = status.get("reason", "")
        self.details: Obj = status.get("details") or {}


class Forbidden(ApiError):
    pass


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    """The object exists already, or changed since it was read."""


class Gone(ApiError):
    """The resource version asked for has been compacted away."""


class Invalid(ApiError):
    pass


class TooManyRequests(ApiError):
    retry_after = 0
    """The seconds that the server asks us to wait, if it does."""


_BY_CODE = {403: Forbidden, 404: NotFound, 409: Conflict, 410: Gone, 422: Invalid, 429: TooManyRequests}


def from_status(status: Obj) -> ApiError:
    return _BY_CODE.get(status.get("code", 0), ApiError)(status)
