"""What differs between generations of OAP."""

import re

from crds.skywalking.images import NUMBER, Release, parse, split_image
from crds.skywalking.server.spec import OapServerSpec
from crds.skywalking.variables import Variable

REPOSITORY = "apache/skywalking-oap-server"

# Between these two, each release has one image for Elasticsearch 6 and one for 7.
FIRST_SPLIT_IMAGE, FIRST_JOINT_IMAGE = (6, 6, 0), (8, 8, 0)
FIRST_WITH_ES7_STORAGE = (7, 0, 0)
FIRST_WITHOUT_H2 = (10, 2, 0)
FIRST_CURRENT = (10, 4, 0)
FIRST_WITH_ADMIN_API = (11, 0, 0)


def setting(spec: OapServerSpec, name: str) -> Variable | None:
    """The entry of `config` that sets a variable, unless it is empty."""
    entry = next((each for each in reversed(spec.config) if each.name == name), None)
    return entry if entry and (entry.value or entry.value_from) else None


def chosen_storage(spec: OapServerSpec) -> Variable | None:
    return setting(spec, "SW_STORAGE")


def image_of(spec: OapServerSpec) -> str:
    if spec.image:
        return spec.image
    tag = spec.version
    if re.fullmatch(NUMBER, tag) and (release := parse(tag)) and FIRST_SPLIT_IMAGE <= release < FIRST_JOINT_IMAGE:
        storage = chosen_storage(spec)
        tag += "-es7" if storage and storage.value == "elasticsearch7" else "-es6"
    return f"{REPOSITORY}:{tag}"


def release_of(spec: OapServerSpec) -> Release | None:
    """What will really run. A tag tells that for the official image and its mirrors, but not for other builds."""
    name, tag = split_image(spec.image)
    return (parse(tag) if name == split_image(REPOSITORY)[0] else None) or parse(spec.version)


def at_least(spec: OapServerSpec, first: Release) -> bool:
    return (release := release_of(spec)) is not None and release >= first


def is_before(spec: OapServerSpec, first: Release) -> bool:
    """A version that is no release, such as `latest`, is neither before one nor `at_least` one."""
    return (release := release_of(spec)) is not None and release < first


def elasticsearch_name(spec: OapServerSpec) -> str:
    """The value of SW_STORAGE by which this image knows Elasticsearch."""
    es7_image = split_image(image_of(spec))[1].endswith("-es7")
    renamed = at_least(spec, FIRST_WITH_ES7_STORAGE) and not at_least(spec, FIRST_JOINT_IMAGE)
    return "elasticsearch7" if es7_image and renamed else "elasticsearch"
