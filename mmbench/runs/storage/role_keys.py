"""The keys under which a run's models are loaded and priced."""

from typing import Protocol

from mmbench.consultation.transcript import EXAMINER, PATIENT

ASSESSOR = "assessor"
EMBEDDER, RERANKER = "embedder", "reranker"
CONTRADICTIONS = "contradictions"


def assessor_key(name: str) -> str:
    return f"{ASSESSOR}/{name}"


def assessor_role(name: str, task: str) -> str:
    return f"{assessor_key(name)}/{task}"


def assessor_in(role: str) -> str | None:
    kind, _, rest = role.partition("/")
    return rest.rpartition("/")[0] if kind == ASSESSOR else None


class AnyArm(Protocol):
    """A planned or a stored arm."""

    @property
    def name(self) -> str: ...

    @property
    def patient(self) -> object: ...


def role_key(arm: AnyArm, role: str) -> str:
    """The key of a role's model. An arm has its own doctors, and may have its own patient."""
    if assessor := assessor_in(role):
        return assessor_key(assessor)
    if role.startswith(f"{CONTRADICTIONS}/"):
        return assessor_key(role.partition("/")[2])
    shared = role == EXAMINER or (role == PATIENT and not arm.patient)
    return role if shared else f"{role}/{arm.name}"
