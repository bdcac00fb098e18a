"""Feature and FeatureSet. They only observe: no release or workload is ever written.

`apis` and `watches` see the cluster, and `finder` gathers from them what one Feature asks about.
They wake a Feature when its answer changes, so a settled one needs no timer.
`readiness`, `evaluation`, `relations`, `exclusion` and `rollup` decide, without I/O.
"""
