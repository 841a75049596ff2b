"""The one place that decides whether a cluster's answers and quota statuses are acceptable.

The harness records the `history` of a namespace. `fold.advance` folds it, and
`standing.standing` says what it amounts to. Nothing here does I/O or reads a clock, so a saved
history can be judged again.

Two programs write a quota's status, and each write replaces exactly the revision that its writer
had read. Admission *charges*: it adds the cost of the writes that it admits. The quota controller
*recounts*: it replaces the figures with a count of the objects in its cache. A watch shows every
revision in order, so each can be held to one of five rules.

1. Charge (`charges.py`). Usage rises by exactly the cost of some writes that have been sent, and
   ends within the limits. No write is charged twice.
2. Recount (`recounts.py`). For each kind, usage is the count of the objects as they really were at
   some moment, which is no earlier than the moment of the last recount.
3. No free write (`charges.py`). Each stored write has been charged to each quota that selects it.
4. Verdict (`verdicts.py`). Each answer is the model's, at the figures of one revision.
5. Progress (`progress.py`). Each release and each edit of a quota is recounted, unaided.

Whatever is forgiven is an `Excuse` (`causes.py`): the explanation is exact, but it is not the
newest, or it needs a known defect of Kubernetes.
"""

RECONNECTION = 120.0
"""Seconds for which the controllers may count from old copies after a restart.

Their cache of each kind backs off for up to a minute before it resumes its watch, and as long again
before it lists when it cannot resume.
"""
