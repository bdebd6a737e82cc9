"""Score a search for inserted lesions by localisation ROC."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from scintra.evidence.reading_study.comparisons import conclusion, judged, without_no_worse
from scintra.evidence.reading_study.formats import CONFIDENCE_SCALE, Finding, SearchCase, SearchKey
from scintra.evidence.reading_study.readers import Reader
from scintra.evidence.reports.writing import Row, Tables
from scintra.evidence.scores.over_readers import FEWEST_PATIENTS, Pooled, ReaderFigure, over_readers
from scintra.evidence.scores.rating_areas import NOT_LOCATED, Floats, Patients, area, mean_curve

_CALLED = CONFIDENCE_SCALE.index("Probably one") + 1  # from this confidence, a lesion is reported
_ENOUGH = f"{FEWEST_PATIENTS} patients with a lesion and {FEWEST_PATIENTS} without"
_TOO_HARD = "readers found too few lesions even in the reference; raise --snr or --contrast"


@dataclass(frozen=True)
class Ratings:
    """One condition's confidences, as (reader, case): NaN for a blank, or NOT_LOCATED."""

    values: Floats
    has_lesion: NDArray[np.bool_]  # for each case
    patients: Patients  # for each case

    def samples(self) -> list[tuple[Floats, Floats]]:
        """For each reader, the ratings of the cases with a lesion, and of those without."""
        return [(self.values[r, a], self.values[r, b]) for r, (a, b) in enumerate(self._answered())]

    def areas(self) -> list[ReaderFigure]:
        """For each reader, the chance that a lesion is located and rated above a case with none."""
        numbers, patients = np.unique(self.patients, return_inverse=True)
        figures = []
        for values, (lesion, none) in zip(self.values, self._answered(), strict=True):
            found = area(
                values[lesion], patients[lesion], values[none], patients[none], len(numbers)
            )
            fewest = min(len(np.unique(patients[group])) for group in (lesion, none))
            figures.append(ReaderFigure(found, fewest))
        return figures

    def _answered(self) -> list[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
        return [(row & self.has_lesion, row & ~self.has_lesion) for row in ~np.isnan(self.values)]


def changes(tested: Ratings, reference: Ratings) -> list[ReaderFigure]:
    """For each reader, the change of area on the cases that they answered under both conditions."""
    blank = np.isnan(tested.values) | np.isnan(reference.values)
    after, before = (
        replace(each, values=np.where(blank, np.nan, each.values)).areas()
        for each in (tested, reference)
    )
    return [
        ReaderFigure(a.figure - b.figure, a.patients) for a, b in zip(after, before, strict=True)
    ]


def pooled_area(readers: Sequence[ReaderFigure]) -> Pooled:
    return over_readers(readers, (0, 1), largest_effect=1)


def pooled_change(readers: Sequence[ReaderFigure]) -> Pooled:
    return over_readers(readers, (-1, 1), largest_effect=1)


def search_tables(
    key: SearchKey, readers: Sequence[Reader[Finding]], scans: Sequence[Row]
) -> Tables:
    """`scans` has the columns that identify each case's scan."""
    values = np.array(
        [list(map(_rating, key.cases, reader.answers, strict=True)) for reader in readers]
    )
    has_lesion = np.array([case.lesion is not None for case in key.cases], bool)
    patients = np.array([case.patient for case in key.cases], np.intp)

    def ratings(cases: Sequence[int]) -> Ratings:
        return Ratings(values[:, cases], has_lesion[cases], patients[cases])

    tables: dict[str, list[Row]] = {
        name: [] for name in ("conclusions", "changes", "areas", "readers", "curves")
    }
    reference = _cases_of(key, key.conditions[0])
    for condition in key.conditions:
        cases, label = _cases_of(key, condition), {"condition": condition}
        for table, row in _condition_rows(readers, ratings(list(cases.values()))):
            tables[table].append(label | row)
        if condition == key.conditions[0]:
            continue
        both = sorted(cases.keys() & reference.keys())
        after, before = (ratings([each[pair] for pair in both]) for each in (cases, reference))
        seen = np.flatnonzero(~(np.isnan(after.values) | np.isnan(before.values)).all(0))
        files = {both[index][0] for index in seen}
        row = {"patients": len(np.unique(after.patients[seen]))}
        row |= judged(pooled_change(changes(after, before)), key.margin, len(files), _ENOUGH)
        if _is_too_hard(before, key.margin):
            row = without_no_worse(row, _TOO_HARD)
        tables["changes"].append(label | row)
        tables["conclusions"].append(conclusion(condition, [row]))
    return tables | {"ratings": list(_rating_rows(key, readers, scans))}


def _is_too_hard(reference: Ratings, margin: float | None) -> bool:
    """Whether readers could lose half of all that they found, and still be within the margin."""
    found = pooled_area(reference.areas()).any_readers
    if margin is None or found.value is None or found.low is None:
        return False
    return found.value <= 2 * margin


def _rating(case: SearchCase, finding: Finding | None) -> float:
    if finding is None:
        return np.nan
    missed = case.lesion is not None and not case.lesion.is_at(finding.mark)
    return NOT_LOCATED if missed else float(finding.confidence)


def _cases_of(key: SearchKey, condition: str) -> dict[tuple[str, int], int]:
    return {(c.file, c.variant): i for i, c in enumerate(key.cases) if c.condition == condition}


def _condition_rows(
    readers: Sequence[Reader[Finding]], ratings: Ratings
) -> Iterator[tuple[str, Row]]:
    """Rows, each with the name of its table."""
    areas, samples = ratings.areas(), ratings.samples()
    pooled = pooled_area(areas)
    yield "areas", {"readers": pooled.readers} | pooled.any_readers.as_columns("area")
    for reader, figure, (lesions, none) in zip(readers, areas, samples, strict=True):
        row: Row = {
            "reader": reader.name,
            "with_lesion": len(lesions),
            "found": int((lesions >= _CALLED).sum()),
            "without_lesion": len(none),
            "false_alarms": int((none >= _CALLED).sum()),
            "blank": len(ratings.patients) - len(lesions) - len(none),
            "pooled": figure.is_enough,
        }
        yield "readers", row | pooled_area([figure]).any_readers.as_columns("area")
    enough = [sample for sample, figure in zip(samples, areas, strict=True) if figure.is_enough]
    for x, y in mean_curve(enough, range(1, len(CONFIDENCE_SCALE) + 1)):
        yield "curves", {"x": x, "y": y}


def _rating_rows(
    key: SearchKey, readers: Sequence[Reader[Finding]], scans: Sequence[Row]
) -> Iterator[Row]:
    for reader in readers:
        for index, (case, finding) in enumerate(zip(key.cases, reader.answers, strict=True)):
            yield {
                "reader": reader.name,
                "case": index + 1,
                "condition": case.condition,
                "rating": finding.confidence if finding else None,
                "lesion": case.lesion is not None,
                "located": case.lesion.is_at(finding.mark) if case.lesion and finding else None,
                **scans[index],
                "variant": case.variant,
                "fraction": case.fraction,
                "scripted": reader.scripted,
            }
