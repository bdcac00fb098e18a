"""What differs between generations of OAP."""

import re

from crds.oapserver.spec import OapServerSpec, Variable

REPOSITORY = "apache/skywalking-oap-server"
Release = tuple[int, int, int]

# Between these two, each release has one image for Elasticsearch 6 and one for 7.
FIRST_SPLIT_IMAGE, FIRST_JOINT_IMAGE = (6, 6, 0), (8, 8, 0)
FIRST_WITH_ES7_STORAGE = (7, 0, 0)
FIRST_WITHOUT_H2 = (10, 2, 0)
FIRST_CURRENT = (10, 4, 0)
FIRST_WITH_ADMIN_API = (11, 0, 0)

_NUMBER = r"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})"


def parse(text: str) -> Release | None:
    """The release in a version or a tag, whatever variant follows it."""
    match = re.fullmatch(rf"v?{_NUMBER}(?:[-+].*)?", text)
    return (int(match[1]), int(match[2]), int(match[3])) if match else None


def split_image(image: str) -> tuple[str, str]:
    """The last part of the repository's name, and the tag."""
    name, _, tag = image.partition("@")[0].rpartition("/")[2].partition(":")
    return name, tag


def chosen_storage(spec: OapServerSpec) -> Variable | None:
    """The entry of `config` that sets SW_STORAGE, unless it is empty."""
    entry = next((each for each in reversed(spec.config) if each.name == "SW_STORAGE"), None)
    return entry if entry and (entry.value or entry.value_from) else None


def image_of(spec: OapServerSpec) -> str:
    if spec.image:
        return spec.image
    tag = spec.version
    if re.fullmatch(_NUMBER, tag) and (release := parse(tag)) and FIRST_SPLIT_IMAGE <= release < FIRST_JOINT_IMAGE:
        storage = chosen_storage(spec)
        tag += "-es7" if storage and storage.value == "elasticsearch7" else "-es6"
    return f"{REPOSITORY}:{tag}"


def release_of(spec: OapServerSpec) -> Release | None:
    """What will really run. A tag tells that for the official image and its mirrors, but not for other builds."""
    name, tag = split_image(spec.image)
    return (parse(tag) if name == split_image(REPOSITORY)[0] else None) or parse(spec.version)


def at_least(spec: OapServerSpec, first: Release) -> bool:
    return (release := release_of(spec)) is not None and release >= first


def elasticsearch_name(spec: OapServerSpec) -> str:
    """The value of SW_STORAGE by which this image knows Elasticsearch."""
    es7_image = split_image(image_of(spec))[1].endswith("-es7")
    renamed = at_least(spec, FIRST_WITH_ES7_STORAGE) and not at_least(spec, FIRST_JOINT_IMAGE)
    return "elasticsearch7" if es7_image and renamed else "elasticsearch"
