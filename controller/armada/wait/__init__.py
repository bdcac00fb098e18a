"""Waiting for a release's objects, and for other ArmadaCharts."""
