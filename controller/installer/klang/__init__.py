"""Klang, the language of Installer scripts.

`parser` turns text into the tree of `syntax`, and `interpreter` runs that. The cluster, the network,
files and the shell are reached through the interfaces of `host`. Large JSON and YAML go to a child
process, in `offloading`.
"""
