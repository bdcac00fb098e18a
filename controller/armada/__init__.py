"""ArmadaChart: Helm releases, driven through the helm binary.

The `reconciler` gathers a pass's inputs. `state` names the state that the release is in, and
`machine` takes one step from there: usually it has the `runner` start one of the `actions` as a
task, or goes on to `verification`. `deletion` takes its place once the resource is deleted.
What a task achieved is read from Helm's storage and never remembered, so a controller that was
killed carries on like one that was not.
"""
