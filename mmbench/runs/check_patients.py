"""Whether each arm's patient and doctor can do what its persona and options ask."""

import logging

from mmbench.agents.personas import LANGUAGE, NEUTRAL_NAME
from mmbench.benchmarks.manifest import Arm, RunManifest
from mmbench.errors import InputError
from mmbench.runs.planning.plan import Plan

log = logging.getLogger("mmbench")


def check_patients(plan: Plan, manifest: RunManifest) -> None:
    """Refuse an option that an arm would ignore, and warn of a persona that is wasted."""
    scripted = {name: manifest.for_arm(name).scripted for name in plan.arms}
    for name in plan.arms:
        arm = manifest.arms[name]
        if problem := _problem(arm, plan.benchmark.variants[arm.variant].dialogue, scripted[name]):
            raise InputError(f"the arm '{name}' cannot have {problem}")
    warnings = []
    for name, temperament in sorted({(key.arm, key.temperament) for key in plan.keys}):
        if temperament in ("", NEUTRAL_NAME):
            continue
        persona = plan.personas[temperament]
        if scripted[name] and "script" not in persona.model_fields_set:
            warnings.append(
                f"The persona '{temperament}' has no [script], and the scripted patient reads no "
                "traits, so it will not be acted. Use a model as the patient."
            )
        elif not scripted[name] and LANGUAGE in persona.traits.further:
            warnings.append(
                f"The persona '{temperament}' has its own language. A diagnosis that the doctor "
                "tells in it may match no name on the list, so go by the filed one."
            )
            if not manifest.arms[name].own_opening:
                warnings.append(
                    f"The persona '{temperament}' opens with the case's text, not in its own "
                    "language, unless you add --own-opening."
                )
    for warning in dict.fromkeys(warnings):
        log.warning(warning)


def _problem(arm: Arm, dialogue: bool, scripted: bool) -> str | None:
    if (arm.own_opening or arm.tell_cap) and not dialogue:
        option = "own_opening" if arm.own_opening else "tell_cap"
        return f"{option}: the variant {arm.variant} has no dialogue; choose one that has"
    if arm.own_opening and scripted:
        return "own_opening: the scripted patient can only repeat the case; use --patient MODEL"
    if arm.tell_cap and arm.reference:
        return "tell_cap: the reference doctor always knows the cap; set it for the other arms only"
    if arm.tell_cap and arm.collaboration == "team":
        return "tell_cap: a team's meetings are not told the cap; use a lone doctor or a panel"
    return None
