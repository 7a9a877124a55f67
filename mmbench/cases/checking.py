"""What a case store holds, and all that is wrong with it."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from mmbench.cases.photos import photo_faults
from mmbench.cases.store import CaseStore
from mmbench.errors import FaultyFileError


def check_store(open_it: Callable[[], CaseStore]) -> dict[str, Any]:
    try:
        cases = open_it().cases
    except FaultyFileError as error:
        return {"faults": error.faults}
    photos = [case.photo for case in cases if case.photo]
    return {
        "faults": photo_faults(photos),
        "cases": len(cases),
        "photos": len(photos),
        "synthetic": any(case.synthetic for case in cases),
        "splits": dict(Counter(case.split or "unset" for case in cases)),
        "temperaments": dict(Counter(case.temperament or "unset" for case in cases)),
        "diagnoses": dict(Counter(name for case in cases for name in case.diagnoses).most_common()),
    }
