"""What a workload or a pod should look like, given the agents of its namespace. Dicts in, dicts out, no I/O.

`decision.decide` is the entry point. It splits the target into the user's part and what was
injected (`remove`), finds the agents that want it (`select`), and picks one of each kind (`choose`).
It works out what that agent would add (`plan`), keeps what is there if that does the same job
(`compare`), and otherwise writes the plan (`apply`).

The webhook asks through `admission`, which holds a change back until it is the workload's turn.
About a pod that is being created it asks through `pods`, which only ever adds.

Only `agents/` knows a vendor, and only `runtimes/` knows how a process loads an agent.
Inputs are never modified, and results share with them whatever did not change.
"""
