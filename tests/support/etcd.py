"""The sandbox's own etcd, through its JSON gateway."""

import base64

import orjson
import urllib3


def compact(cluster):
    """Discard all history, so that a watch from any earlier version gets a 410."""
    url = f"{cluster.plane.etcd_url}/v3/kv"
    revision = urllib3.request("POST", f"{url}/range", json={"key": "AA=="}, timeout=10).json()["header"]["revision"]
    return urllib3.request(
        "POST", f"{url}/compaction", json={"revision": revision, "physical": True}, timeout=30
    ).status


def store(cluster, plural, objects):
    """Put up to 128 core objects past the API server, which is many times as quick. They must be whole and valid."""

    def put(obj):
        key = "/registry/{}/{namespace}/{name}".format(plural, **obj["metadata"]).encode()
        return {
            "request_put": {
                "key": base64.b64encode(key).decode(),
                "value": base64.b64encode(orjson.dumps(obj)).decode(),
            }
        }

    url = f"{cluster.plane.etcd_url}/v3/kv/txn"
    response = urllib3.request("POST", url, json={"success": list(map(put, objects))}, timeout=60)
    assert response.status == 200, response.data
