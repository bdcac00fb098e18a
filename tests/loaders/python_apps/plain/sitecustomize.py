"""The control: the agent enabled as its own instructions say, with none of our loader's cures."""

import os
import sys

import lightrun

lightrun.enable(**eval(os.environ["PLAIN_SETTINGS"]))
sys.stdout.flush()
