"""Reading releases out of versions and the names of images."""

import re

Release = tuple[int, int, int]

NUMBER = r"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})"


def parse(text: str) -> Release | None:
    """The release in a version or a tag, whatever variant follows it."""
    match = re.fullmatch(rf"v?{NUMBER}(?:[-+].*)?", text)
    return (int(match[1]), int(match[2]), int(match[3])) if match else None


def split_image(image: str) -> tuple[str, str]:
    """The last part of the repository's name, and the tag."""
    name, _, tag = image.partition("@")[0].rpartition("/")[2].partition(":")
    return name, tag
