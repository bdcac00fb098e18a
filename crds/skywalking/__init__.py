"""SkyWalking's kinds, with the fields of every release of its own operator, SWCK, and a few of ours."""

GROUP = "operator.skywalking.apache.org"
