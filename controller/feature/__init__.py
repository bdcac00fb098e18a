"""Feature and FeatureSet. They only observe: no release or workload is ever written.

`apis` and `watches` see the cluster, and `finder` gathers from them what one Feature asks about.
`readiness`, `evaluation`, `relations`, `exclusion` and `rollup` decide, without I/O.
"""
