"""Reading a cluster in order to tell a person about it. The only write is a dry run."""
