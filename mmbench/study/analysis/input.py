"""The input of the analysis: rows of ratings, checked and grouped by rater and response."""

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


class RatingKey(NamedTuple):
    """Identifies one rater's rating of one response."""

    rater: str
    response: RatedResponse


class Question(NamedTuple):
    """A criterion and, if it is asked of one reply, that reply: what follows the @ in its id."""

    criterion: str
    reply: str


Value = float | str
Values = dict[RatingKey, float]
Stats = dict[str, Any]  # the analysis or a part of it, as JSON


@dataclass
class Ratings:
    """All ratings. An empty score is None. `facts` holds the optional columns, such as group."""

    given: dict[RatingKey, dict[Question, Value | None]] = field(default_factory=dict)
    facts: dict[str, dict[Any, Any]] = field(default_factory=lambda: defaultdict(dict))
    nominal: set[str] = field(default_factory=set)
    # By criterion on which lower is better, the sum of the two ends of its scale.
    reversed: dict[str, int] = field(default_factory=dict)
    repeated: int = 0
    synthetic: bool = False

    def is_model(self, rater: str) -> bool:
        return self.facts["kind"].get(rater) == MODEL

    @cached_property
    def of_people(self) -> dict[RatingKey, dict[Question, Value | None]]:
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
        """The questions asked of each response.

        One about a reply is asked only of responses that have that reply. Any other is asked of
        all responses of a system, unless that system has no row at all for it.
        """
        per_reply = {q.criterion for by in self.of_people.values() for q in by if q.reply}
        general: dict[str, set[Question]] = defaultdict(set)
        for key, by in self.of_people.items():
            general[key.response.system] |= {q for q in by if q.criterion not in per_reply}
        asked: dict[RatedResponse, set[Question]] = {}
        for key, by in self.of_people.items():
            asked.setdefault(key.response, set(general[key.response.system])).update(by)
        return asked

    @cached_property
    def by_criterion(self) -> dict[str, Values]:
        """People's numeric scores. Those of replies are averaged, if the rater scored them all."""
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
    def higher_is_better(self) -> dict[str, Values]:
        """The same, with the scale reversed where lower is better."""
        return {
            name: {key: self.reversed[name] - score for key, score in values.items()}
            if name in self.reversed
            else values
            for name, values in self.by_criterion.items()
        }

    @cached_property
    def summed(self) -> dict[str, Values]:
        """The criteria that the composite sums: those asked of every system."""
        askers = defaultdict(set)
        for response, questions in self.asked.items():
            for question in questions:
                askers[question.criterion].add(response.system)
        everyone = set(self.systems)
        return {name: v for name, v in self.higher_is_better.items() if askers[name] == everyone}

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
        """All scores, assessors' too, by rater and criterion. Each reply counts separately."""
        scores: Scores = {}
        for (rater, response), by in self.given.items():
            for (criterion, reply), score in by.items():
                if score is not None:
                    scores.setdefault(rater, {}).setdefault(criterion, {})[response, reply] = score
        return scores


def group_ratings(rows: Sequence[HumanRating], rubric: Rubric | None, source: object) -> Ratings:
    reader = _Reader(rubric)
    scored = {keyword(row.criterion) for row in rows if row.score.strip()}
    cells = defaultdict(list)
    for row in rows:
        key = reader.rated(row)
        unscored = not row.score.strip() and keyword(row.criterion) not in scored
        if unscored and (row.text or not row.criterion):
            continue  # the row is there for its text
        if question := reader.question(row):
            cells[question.criterion].append((row, key, question))
    for criterion, listed in cells.items():
        values = reader.values(criterion, [row for row, _, _ in listed])
        for (row, key, question), value in zip(listed, values, strict=True):
            reader.add(row, key, question, value)
    if reader.problems:
        raise InvalidFileError(source or "The ratings", reader.problems)
    return reader.ratings


def _score(text: str) -> float | None:
    return float(labelled[1]) if (labelled := _LABELLED.fullmatch(text)) else number(text)


class _Reader:
    def __init__(self, rubric: Rubric | None) -> None:
        self.ratings = Ratings()
        self.problems: list[str] = []
        self._criteria = {each.id: each for each in rubric.criteria} if rubric else {}
        self.ratings.reversed = {
            name: min(each.scale) + max(each.scale)
            for name, each in self._criteria.items()
            if each.better == "lower"
        }
        self._spellings = {("criterion", rater_key(name)): name for name in self._criteria}
        self._places: dict[Hashable, str] = {}

    def _report(self, row: HumanRating, problem: str) -> None:
        self.problems.append(f"{row.place}: {problem}")

    def _spelled(self, column: str, name: str) -> str:
        """The first spelling seen of this name, so that two spellings count as one name."""
        return self._spellings.setdefault((column, rater_key(name)), name.strip())

    def rated(self, row: HumanRating) -> RatingKey:
        system = self._spelled("system", row.system)
        temperament = self._spelled("temperament", row.temperament)
        item = normalize("NFKC", row.item)
        key = RatingKey(row.rater, RatedResponse(item, system, temperament, row.repeat))
        kind = keyword(row.kind)
        if kind not in {"", "person", "human", MODEL, SIMULATED}:
            self._report(row, f"the kind '{row.kind}' is not empty, '{MODEL}' or '{SIMULATED}'")
        self._note(row, "kind", key.rater, kind if kind in {MODEL, SIMULATED} else "person")
        if row.group:
            self._note(row, "group", key.rater, self._spelled("group", row.group))
        if (synthetic := yes_or_no(row.synthetic or "no")) is None:
            self._report(row, "'synthetic' must be yes or no")
        self.ratings.synthetic |= bool(synthetic)
        owners = {"seconds": key, "scenario_words": key.response, "response_words": key.response}
        for column, owner in owners.items():
            if (text := keyword(getattr(row, column))) in NO_VALUE:
                continue
            if column != "seconds" and re.fullmatch(r"[1-9]\d{0,2}([., ]\d{3})+", text):
                text = re.sub(r"\D", "", text)  # a count has no decimals, so these are thousands
            if (amount := number(text)) is None or amount < 0:
                problem = f"the {column} '{text[:40]}' is not a number from 0 up"
                self._report(row, problem + doubt_about(text))
            else:
                self._note(row, column, owner, amount)
        return key

    def _note(self, row: HumanRating, column: str, owner: Hashable, value: Value) -> None:
        place = self._places.setdefault((column, owner), row.place)
        if self.ratings.facts[column].setdefault(owner, value) != value:
            self._report(row, f"the {column} '{getattr(row, column)}' contradicts {place}")

    def question(self, row: HumanRating) -> Question | None:
        name, _, reply = row.criterion.partition("@")
        name = self._spelled("criterion", name)
        if not name:
            self._report(row, "the criterion is empty")
        elif self._criteria and name not in self._criteria:
            hint = suggestion(name, self._criteria)
            self._report(row, f"the rubric has no criterion '{name}'{hint}")
        else:
            return Question(name, reply.strip())
        return None

    def values(self, criterion: str, rows: Sequence[HumanRating]) -> Sequence[Value | None]:
        """Parse the scores of one criterion, which must be all numbers or all words."""
        asked = self._criteria.get(criterion)
        scale = asked.scale if asked else {}
        spelled = {score: whole(score) for score in {row.score for row in rows}}
        texts = [spelled[row.score] for row in rows]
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
        for row, text in zip(rows, texts, strict=True):
            said = f"the score '{row.score[:40]}'"
            if scale and (text in words or meanings.get(text, min(scale)) not in scale):
                choices = ", ".join(map(str, scale))
                self._report(row, f"{said} is not on the scale of {criterion}: {choices}")
            elif text in words:
                problem = f"{said} is not a number, as the scores of {criterion} must be"
                self._report(row, problem + doubt_about(text))
        return [meanings.get(text) for text in texts]

    def add(
        self, row: HumanRating, key: RatingKey, question: Question, value: Value | None
    ) -> None:
        by = self.ratings.given.setdefault(key, {})
        earlier = by.setdefault(question, None)
        if value is None:
            return
        place = self._places.setdefault((key, question), row.place)
        if earlier is None:
            by[question] = value
        elif earlier == value:
            self.ratings.repeated += 1
        else:
            there = f"where {key.rater} rates the same response on {row.criterion}"
            self._report(row, f"the score '{row.score}' contradicts {place}, {there}")


def _is_word(text: str) -> bool:
    """Whether a score is a word. `4/5` and `#VALUE!` are damaged numbers instead."""
    return not text.startswith("#") and any(map(str.isalpha, text))
