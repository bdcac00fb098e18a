"""What every kind needs, solved once: queues, watches, tasks, finalizers, status, Events and leadership.

A kind subclasses `reconciler.Reconciler`. It is handed a resource, never an event, and answers
with an `Outcome`. One such call is a *pass*, and a second pass over a settled resource writes nothing.
"""
