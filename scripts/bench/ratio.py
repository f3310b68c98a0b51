"""The ratio of two contenders' times, from pairs of processes."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

# Student's t at 97.5%, by degrees of freedom. The nearest smaller one is on the safe side.
STUDENT = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 7: 2.365}
STUDENT |= {9: 2.262, 11: 2.201, 15: 2.131, 23: 2.069, 31: 2.040}


@dataclass
class Ratio:
    mean: float
    low: float = 0
    high: float = math.inf

    def __str__(self) -> str:
        interval = f" ({self.low:.3f} to {self.high:.3f})" if self.low else ""
        return f"{self.mean:.3f} ×{interval}"


def paired_ratio(own: Sequence[Sequence[float]], bare: Sequence[Sequence[float]]) -> Ratio:
    """With a 95% interval. Whole processes run fast or slow, so a pair of them is one sample."""
    logs = [
        statistics.median(math.log(a / b) for a, b in zip(turns, bare_turns))
        for turns, bare_turns in zip(own, bare)
    ]
    mean = statistics.fmean(logs)
    if len(logs) < 2:
        return Ratio(math.exp(mean))
    student = STUDENT[max(freedom for freedom in STUDENT if freedom < len(logs))]
    margin = student * statistics.stdev(logs) / math.sqrt(len(logs))
    return Ratio(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin))
