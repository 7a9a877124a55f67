"""`cases build`: from raw photos to a case store."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmbench.cases.checks.check_store import known_photos
from mmbench.curation import balance, complaints, duplicates, output, quality, review
from mmbench.curation.cached_model import CachedModel
from mmbench.curation.candidate import Candidate, Reason, remaining
from mmbench.curation.collect import MARKER, collect_candidates
from mmbench.curation.exclude import flag_excluded
from mmbench.curation.settings import BuildSettings, load_settings
from mmbench.curation.summary import summarise
from mmbench.diagnoses.diagnosis_list import DiagnosisList, load_diagnoses
from mmbench.errors import InputError
from mmbench.files import atomic_write, lock_folder
from mmbench.models.backends import preflight
from mmbench.templates import Templates

PROMPTS = Path(__file__).with_name("prompts")
log = logging.getLogger("mmbench")


def build_cases(
    source: str | Path, out: str | Path, *, settings: str | Path | None = None, **overrides: Any
) -> dict[str, Any]:
    """Build a store in `out` from folders named by diagnosis, or a table of photo and label.

    `settings` is a TOML file, and the other keywords, those of `BuildSettings`, win over it.
    Building into the same folder again applies the review and reuses the stored replies.
    Returns counts and warnings.
    """
    chosen = load_settings(Path(settings) if settings else None, overrides)
    build = _Build(source, Path(out).expanduser(), chosen, load_diagnoses(chosen.diagnoses))
    with lock_folder(build.out):
        with atomic_write(build.out / MARKER) as draft:
            draft.touch()
        review.read_decisions(build.candidates, build.out)
        build.screen()
        build.balance()
        build.write_complaints()
        return build.write()


class _Build:
    """The steps of one build. The constructor checks the input and writes nothing."""

    def __init__(
        self, source: str | Path, out: Path, settings: BuildSettings, diagnoses: DiagnosisList
    ) -> None:
        self.out, self.settings, self.diagnoses = out, settings, diagnoses
        self.warnings: list[str] = []
        output.check_folder(out, [Path(source).expanduser()])
        self.prompts = Templates(PROMPTS, settings.prompts)
        for model in filter(None, (settings.watermark_model, settings.complaint_model)):
            preflight(model)
        self.openings = complaints.site_complaints(settings, diagnoses)
        self.candidates = collect_candidates(source, settings, diagnoses)
        self.group_columns = duplicates.group_columns(self.candidates, settings.group_column)
        self.shares = balance.target_shares(self.left, settings, diagnoses)
        if settings.keep_splits and (bare := [c.name for c in self.left if not c.split]):
            raise InputError(f"cannot keep the splits: {len(bare)} photos have none ({bare[0]})")
        self.known = known_photos(settings.exclude, settings.exclude_split, settings.photo_root)
        self.excluded_stores = sorted({each.store for each in self.known})
        output.check_exclusions(out, self.excluded_stores)
        photos = [*(each.photo for each in self.candidates), *(each.photo for each in self.known)]
        output.check_folder(out, (photo.path for photo in photos if photo))

    @property
    def left(self) -> Sequence[Candidate]:
        return remaining(self.candidates)

    def screen(self) -> None:
        quality.inspect_photos(self.left)
        sets_of_copies = duplicates.link(self.candidates, self.group_columns)
        self.warnings += flag_excluded(self.candidates, self.known, self.settings)
        duplicates.flag_conflicts(sets_of_copies)
        quality.flag_poor(self.left, self.settings)
        for candidate in self.left:
            if candidate.keep is False:
                candidate.reject(Reason.REVIEW, "its keep cell says no")
        if model := self.settings.watermark_model:
            # Skips diagnoses already below the minimum. Precedes duplicates, so a clean copy wins.
            counts = Counter(each.diagnosis for each in self.left)
            asked = [c for c in self.left if counts[c.diagnosis] >= self.settings.min_per_class]
            cached = CachedModel(model, self.settings, self.prompts, self.out)
            quality.flag_watermarked(asked, cached)
        duplicates.flag_duplicates(sets_of_copies)

    def balance(self) -> None:
        settings = self.settings
        balance.apply_minimum(self.left, settings.min_per_class)
        balance.apply_shares(self.left, self.shares, settings)
        if not settings.keep_splits:
            for candidate in self.left:
                candidate.metadata |= {"source_split": candidate.split} if candidate.split else {}
            balance.assign_splits(self.left, settings.shares, settings.seed)
        balance.assign_temperaments(self.left, settings.temperaments, settings.seed)

    def write_complaints(self) -> None:
        chosen = self.settings.complaint_model
        model = CachedModel(chosen, self.settings, self.prompts, self.out) if chosen else None
        if model and self.settings.basic_complaint == "diagnosis":
            written = complaints.basic_by_diagnosis(self.left, model, self.diagnoses)
            origin = f"{complaints.MODEL_WRITTEN} for the diagnosis"
            complaints.give_basic(self.left, written, origin)
        else:
            complaints.give_basic(self.left, self.openings, "shared by the body site")
        if model:
            complaints.write_additional(self.left, model, self.diagnoses)

    def write(self) -> dict[str, Any]:
        output.write_cases(self.left, self.out)
        review.write_review(self.candidates, self.out)
        summary = summarise(self.candidates, self.settings, self.shares, self.diagnoses)
        summary["warnings"] += self.warnings
        # A model's settings may hold keys, so only its name is recorded.
        record = self.settings.model_dump(mode="json")
        for key in ("watermark_model", "complaint_model"):
            model = getattr(self.settings, key)
            record[key] = model and model.public_spec
        with atomic_write(self.out / output.RECORD) as draft:
            kept = {"excluded_stores": self.excluded_stores, "settings": record}
            draft.write_text(json.dumps(summary | kept, indent=2) + "\n")
        for warning in summary["warnings"]:
            log.warning("%s", warning)
        return summary | {"store": str(self.out), "contact_sheet": str(self.out / review.SHEET)}
