"""SkyWalking's Java agent, asked for as SWCK's users ask for it: by labels, an SwAgent and annotations.

It goes only into pods, as they are created. `pods.decide` is the entry point.
"""
