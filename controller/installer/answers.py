"""Reading the API server's answers to a script, each only once there is memory for it."""

import tempfile

import orjson
from urllib3 import BaseHTTPResponse

from controller.installer.klang.limits import KIB, Budget
from controller.installer.klang.memory import parsed_size
from kube.objects import Obj


class AnswerTooLarge(Exception):
    pass


def read_answer(budget: Budget, response: BaseHTTPResponse, limit: int | None = None) -> Obj:
    """It stays claimed until the caller's scope ends. It waits on disk, since the server would not wait for us."""
    with tempfile.SpooledTemporaryFile(256 * KIB, prefix="klang-") as spool:
        for chunk in response.stream(64 * KIB):
            spool.write(chunk)
            if limit and spool.tell() > limit:
                response.close()
                response.release_conn()
                raise AnswerTooLarge
        budget.memory.borrow(spool.tell())
        spool.seek(0)
        json = spool.read()
    budget.memory.borrow(parsed_size(json))
    with budget.cpu.turn():
        answer: Obj = orjson.loads(json)
    return answer
