"""Getting a chart from where an ArmadaChart says that it is."""
