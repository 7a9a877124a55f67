"""The keys under which a run's models are loaded and priced."""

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


def role_key(arm: str, role: str) -> str:
    """The key of a role's model. Each arm has its own doctors, and all arms share the rest."""
    if assessor := assessor_in(role):
        return assessor_key(assessor)
    if role.startswith(f"{CONTRADICTIONS}/"):
        return assessor_key(role.partition("/")[2])
    return role if role in (PATIENT, EXAMINER) else f"{role}/{arm}"
