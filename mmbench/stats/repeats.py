"""pass^k (Yao et al. 2024, tau-bench): the chance that k tries at one task all succeed."""

from collections import Counter
from collections.abc import Hashable, Sequence
from math import comb

from mmbench.stats.scores import Score, pooled


def pass_k(tasks: Sequence[Hashable], right: Sequence[bool | None]) -> dict[int, Score]:
    """For each k up to the most tries at a task, a score with a row for each try.

    `right` is None for a try that was not measured. With c right of n measured tries, each of them
    holds C(c, k) / C(n, k), so take the score `by_case`. A task with n < k is left out.
    """
    tries = list(zip(tasks, right, strict=True))
    measured = Counter(task for task, each in tries if each is not None)
    passed = Counter(task for task, each in tries if each)
    scores = {}
    for k in range(1, max(Counter(tasks).values(), default=0) + 1):
        chance = {
            task: comb(passed[task], k) / comb(n, k) for task, n in measured.items() if n >= k
        }
        held = [None if each is None else chance.get(task) for task, each in tries]
        scores[k] = pooled([each or 0 for each in held], [each is not None for each in held])
    return scores
