"""The copies of cluster agents' Secrets."""

# On each copy. A Secret without it is never changed or deleted.
COPY_LABEL = "lightrun.com/secret-copy"
