"""Warnings about records and scenarios that are odd, but can be run."""

import unicodedata
from collections.abc import Iterator, Sequence

from mmbench.cases.case import Case
from mmbench.cases.checks.personal_data import identifiers_in
from mmbench.cases.formats.common import CaseWarning
from mmbench.cases.store import CaseStore
from mmbench.diagnoses.split_names import names_answer


def case_warnings(store: CaseStore) -> list[CaseWarning]:
    found = [*store.warnings, *(warning for case in store.cases for warning in _warnings_of(case))]
    return sorted(found, key=lambda warning: warning.kind)


def scenario_warnings(case: Case) -> Iterator[CaseWarning]:
    for name, text in case.sections.items():
        if not text:
            yield CaseWarning(case.id, "empty_section", name)
        for kind, words in identifiers_in(text):
            yield CaseWarning(case.id, "likely_identifier", f"{kind} in {name}: {words!r}")


def _warnings_of(case: Case) -> Iterator[CaseWarning]:
    yield from scenario_warnings(case)
    if (record := case.record) is None or record.sections:
        return
    tests = {test.name: f"{test.name}: {test.result}" for test in record.examinations}
    naming = [name for name, text in tests.items() if names_answer(text, case.diagnoses)]
    if naming:
        verbatim = any(_quotes(tests[name], case.diagnoses) for name in naming)
        kind = "test_names_answer" if verbatim else "test_nearly_names_answer"
        yield CaseWarning(case.id, kind, "; ".join(naming))
    told = (case.basic_complaint, *case.additional_complaints, record.profile, *record.context)
    if text := next((text for text in told if names_answer(text, case.diagnoses)), None):
        yield CaseWarning(case.id, "history_names_answer", " ".join(text.split())[:200])
    if len(set(record.options.values())) < len(record.options):
        yield CaseWarning(case.id, "options_repeat", "two options have the same text")


def _quotes(text: str, diagnoses: Sequence[str]) -> bool:
    text, *names = (unicodedata.normalize("NFC", each).casefold() for each in (text, *diagnoses))
    return any(name in text for name in names)
