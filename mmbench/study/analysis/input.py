"""Rows of ratings, checked and gathered by rater and response."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple
from unicodedata import normalize

from mmbench.consultation.rubric import Rubric, score_on
from mmbench.errors import InvalidFileError, suggestion
from mmbench.scoring.human_ratings import HumanRating, Scores, rater_key
from mmbench.tables.parse_values import doubt_about, keyword, number, whole, yes_or_no

MODEL, SIMULATED = "model", "simulated"
NO_VALUE = {"", "na", "n/a", "n.a", "#n/a", "nan", "null", "-99", "-"}
# A form's "4 - good", but not the "4-May" that a spreadsheet makes of 4-5.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)$"
_LABELLED = re.compile(rf"(\d{{1,9}}) ?[-:=.)(] ?(?!{_MONTH})[^\W\d]\D*")


class RatedResponse(NamedTuple):
    item: str
    system: str
    temperament: str
    repeat: str


class RatedItem(NamedTuple):
    """One rater's rating of one response."""

    rater: str
    response: RatedResponse


class Question(NamedTuple):
    """`reply` is what follows the @ of a criterion's id, if anything."""

    criterion: str
    reply: str


Value = float | str
Values = dict[RatedItem, float]


@dataclass
class Ratings:
    """`given` holds None for an empty score. `facts` holds the optional columns, by owner."""

    given: dict[RatedItem, dict[Question, Value | None]] = field(default_factory=dict)
    facts: dict[str, dict[Any, Any]] = field(default_factory=lambda: defaultdict(dict))
    nominal: set[str] = field(default_factory=set)
    repeated: int = 0
    synthetic: bool = False

    def is_model(self, rater: str) -> bool:
        return self.facts["kind"].get(rater) == MODEL

    @cached_property
    def of_people(self) -> dict[RatedItem, dict[Question, Value | None]]:
        return {key: by for key, by in self.given.items() if not self.is_model(key.rater)}

    @cached_property
    def people(self) -> list[str]:
        return sorted({key.rater for key in self.of_people})

    @cached_property
    def systems(self) -> list[str]:
        return sorted({key.response.system for key in self.of_people})

    @cached_property
    def criteria(self) -> list[str]:
        return list(dict.fromkeys(q.criterion for by in self.of_people.values() for q in by))

    @cached_property
    def asked(self) -> dict[RatedResponse, set[Question]]:
        """A question about a reply is asked only of a response that has it; any other, of all.

        All of that system's, that is: one that has no row at all for a criterion was not asked it.
        """
        per_reply = {q.criterion for q in self._questions() if q.reply}
        general: dict[str, set[Question]] = defaultdict(set)
        for key, by in self.of_people.items():
            general[key.response.system] |= {q for q in by if q.criterion not in per_reply}
        asked: dict[RatedResponse, set[Question]] = {}
        for key, by in self.of_people.items():
            asked.setdefault(key.response, set(general[key.response.system])).update(by)
        return asked

    def _questions(self) -> set[Question]:
        return {question for by in self.of_people.values() for question in by}

    @cached_property
    def by_criterion(self) -> dict[str, Values]:
        """People's numbers. Replies are averaged, where the rater has scored them all."""
        found: dict[str, Values] = {name: {} for name in self.criteria}
        for key, by in self.of_people.items():
            replies = defaultdict(list)
            for question in self.asked[key.response]:
                replies[question.criterion].append(by.get(question))
            for name, scores in replies.items():
                numbers = [score for score in scores if isinstance(score, float)]
                if len(numbers) == len(scores):
                    found[name][key] = fmean(numbers)
        return {name: values for name, values in found.items() if values}

    @cached_property
    def summed(self) -> dict[str, Values]:
        """The criteria of the composite: those that every system was asked."""
        askers = defaultdict(set)
        for response, questions in self.asked.items():
            for question in questions:
                askers[question.criterion].add(response.system)
        everyone = set(self.systems)
        return {name: v for name, v in self.by_criterion.items() if askers[name] == everyone}

    @cached_property
    def composites(self) -> Values:
        columns = self.summed.values()
        return {
            key: sum(column[key] for column in columns)
            for key in self.of_people
            if columns and all(key in column for column in columns)
        }

    @cached_property
    def scores(self) -> Scores:
        """Models' too. Each reply is a thing rated."""
        scores: Scores = {}
        for (rater, response), by in self.given.items():
            for (criterion, reply), score in by.items():
                if score is not None:
                    scores.setdefault(rater, {}).setdefault(criterion, {})[response, reply] = score
        return scores


def gather(marks: Sequence[HumanRating], rubric: Rubric | None, source: object) -> Ratings:
    reader = _Reader(rubric)
    scored = {keyword(mark.criterion) for mark in marks if mark.score.strip()}
    cells = defaultdict(list)
    for mark in marks:
        key = reader.rated(mark)
        unscored = not mark.score.strip() and keyword(mark.criterion) not in scored
        if unscored and (mark.text or not mark.criterion):
            continue  # the row is there for its text
        if question := reader.question(mark):
            cells[question.criterion].append((mark, key, question))
    for criterion, rows in cells.items():
        values = reader.values(criterion, [mark for mark, _, _ in rows])
        for (mark, key, question), value in zip(rows, values, strict=True):
            reader.add(mark, key, question, value)
    if reader.faults:
        raise InvalidFileError(source or "The ratings", reader.faults)
    return reader.ratings


def _score(text: str) -> float | None:
    return float(labelled[1]) if (labelled := _LABELLED.fullmatch(text)) else number(text)


class _Reader:
    def __init__(self, rubric: Rubric | None) -> None:
        self.ratings = Ratings()
        self.faults: list[str] = []
        self._criteria = {each.id: each for each in rubric.criteria} if rubric else {}
        self._spellings = {("criterion", rater_key(name)): name for name in self._criteria}
        self._places: dict[Hashable, str] = {}

    def _spelled(self, column: str, name: str) -> str:
        """A name typed in two ways keeps its first spelling."""
        return self._spellings.setdefault((column, rater_key(name)), name.strip())

    def rated(self, mark: HumanRating) -> RatedItem:
        system = self._spelled("system", mark.system)
        temperament = self._spelled("temperament", mark.temperament)
        item = normalize("NFKC", mark.item)
        key = RatedItem(mark.rater, RatedResponse(item, system, temperament, mark.repeat))
        kind = keyword(mark.kind)
        if kind not in {"", "person", "human", MODEL, SIMULATED}:
            self.faults.append(
                f"{mark.place}: the kind '{mark.kind}' is not empty, '{MODEL}' or '{SIMULATED}'"
            )
        self._note(mark, "kind", key.rater, kind if kind in {MODEL, SIMULATED} else "person")
        if mark.group:
            self._note(mark, "group", key.rater, self._spelled("group", mark.group))
        if (synthetic := yes_or_no(mark.synthetic or "no")) is None:
            self.faults.append(f"{mark.place}: 'synthetic' must be yes or no")
        self.ratings.synthetic |= bool(synthetic)
        owners = {"seconds": key, "scenario_words": key.response, "response_words": key.response}
        for column, owner in owners.items():
            if (text := keyword(getattr(mark, column))) in NO_VALUE:
                continue
            if column != "seconds" and re.fullmatch(r"[1-9]\d{0,2}([., ]\d{3})+", text):
                text = re.sub(r"\D", "", text)  # a count has no decimals, so these are thousands
            if (amount := number(text)) is None or amount < 0:
                self.faults.append(
                    f"{mark.place}: the {column} '{text[:40]}' is not a number from 0 up"
                    + doubt_about(text)
                )
            else:
                self._note(mark, column, owner, amount)
        return key

    def _note(self, mark: HumanRating, column: str, owner: Hashable, value: Value) -> None:
        place = self._places.setdefault((column, owner), mark.place)
        if self.ratings.facts[column].setdefault(owner, value) != value:
            self.faults.append(
                f"{mark.place}: the {column} '{getattr(mark, column)}' contradicts {place}"
            )

    def question(self, mark: HumanRating) -> Question | None:
        name, _, reply = mark.criterion.partition("@")
        name = self._spelled("criterion", name)
        if not name:
            self.faults.append(f"{mark.place}: the criterion is empty")
        elif self._criteria and name not in self._criteria:
            hint = suggestion(name, self._criteria)
            self.faults.append(f"{mark.place}: the rubric has no criterion '{name}'{hint}")
        else:
            return Question(name, reply.strip())
        return None

    def values(self, criterion: str, marks: Sequence[HumanRating]) -> Sequence[Value | None]:
        """The scores of one criterion are all numbers or all words."""
        asked = self._criteria.get(criterion)
        scale = asked.scale if asked else {}
        spelled = {score: whole(score) for score in {mark.score for mark in marks}}
        texts = [spelled[mark.score] for mark in marks]
        given = set(texts) - NO_VALUE
        meanings = {text: n for text in given if (n := _score(text)) is not None}
        has_numbers = bool(meanings)
        binary = set(scale or meanings.values()) <= {0, 1}
        for text in given - meanings.keys():
            score = score_on(asked, text) if asked else None
            if score is None and binary:
                score = yes_or_no(text)
            if score is not None:
                meanings[text] = float(score)
        words = {text for text in texts if text not in meanings} - NO_VALUE
        if words and not scale and not has_numbers and all(map(_is_word, words)):
            self.ratings.nominal.add(criterion)
            return [None if text in NO_VALUE else text for text in texts]
        for mark, text in zip(marks, texts, strict=True):
            said = f"{mark.place}: the score '{mark.score[:40]}'"
            if scale and (text in words or meanings.get(text, min(scale)) not in scale):
                choices = ", ".join(map(str, scale))
                self.faults.append(f"{said} is not on the scale of {criterion}: {choices}")
            elif text in words:
                self.faults.append(
                    f"{said} is not a number, as the scores of {criterion} must be"
                    + doubt_about(text)
                )
        return [meanings.get(text) for text in texts]

    def add(
        self, mark: HumanRating, key: RatedItem, question: Question, value: Value | None
    ) -> None:
        by = self.ratings.given.setdefault(key, {})
        earlier = by.setdefault(question, None)
        if value is None:
            return
        place = self._places.setdefault((key, question), mark.place)
        if earlier is None:
            by[question] = value
        elif earlier == value:
            self.ratings.repeated += 1
        else:
            self.faults.append(
                f"{mark.place}: the score '{mark.score}' contradicts {place}, where {key.rater} "
                f"rates the same response on {mark.criterion}"
            )


def _is_word(text: str) -> bool:
    """Not `4/5` or `#VALUE!`, which are numbers gone wrong."""
    return not text.startswith("#") and any(map(str.isalpha, text))
