"""From users' data and keywords to a ``Description``."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict, Unpack

import numpy as np

from gsn_pymc.data.censoring import from_kinds
from gsn_pymc.data.checks import as_count, as_positive, as_vector, refuse
from gsn_pymc.data.frames import as_frame, column_or_values, matched
from gsn_pymc.data.grouping import designs_of, sides_of
from gsn_pymc.data.groups import observed_column, rows_by_group
from gsn_pymc.data.heaps import has_excess_zeros, refuse_heaps, with_cells_at_tied_ends
from gsn_pymc.data.intake import Truncation, as_sample, truncation_ends, with_coarseness
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.assembly import Formulas, assemble
from gsn_pymc.model.description import Description
from gsn_pymc.model.laws import MODELLED
from gsn_pymc.model.mixtures import FEWEST_MEMBERS, MOST_COMPONENTS
from gsn_pymc.model.priors import Priors, PriorsLike, as_priors


class Keywords(TypedDict, total=False):
    """The keywords that describe a model. ``build_model`` explains them."""

    formula: str | Sequence[str] | None
    location: bool | None
    log: bool
    zeros: bool | None
    components: int
    concentration: float
    coefficient_scale: float
    censoring: Any
    upper: Any
    truncation: Truncation
    resolution: float | None


def check_keywords(keywords: Mapping[str, Any]) -> None:
    """Refuse unknown keywords, and switches that are not truth values."""
    for key in keywords.keys() - Keywords.__annotations__:
        known = ", ".join(Keywords.__annotations__)
        raise TypeError(f"Got the unexpected keyword {key!r}. A model's keywords are {known}.")
    for key in ("location", "log", "zeros"):
        if not isinstance(keywords.get(key), bool | np.bool_ | None):
            mend = f" To fix it, pass Priors(location={keywords[key]!r})." * (key == "location")
            raise TypeError(f"{key} must be True or False, not {keywords[key]!r}.{mend}")


def describe(data: Any, priors: PriorsLike = None, **keywords: Unpack[Keywords]) -> Description:
    """Check users' input, and fill in the default priors."""
    check_keywords(keywords)
    formula, priors = keywords.get("formula"), as_priors(priors)
    (data,), options = by_row({"data": data}, keywords, data)
    if formula is None:
        y = observed_column(data, None, used) if (used := named_columns(keywords)) else data
        return described(y, {}, priors, options)
    refuse_unordered(data)
    texts = [formula] if isinstance(formula, str) else formula
    if not isinstance(texts, list | tuple) or not texts:
        raise TypeError(f"formula must be a string or a list of strings, not {formula!r}.")
    (response, terms), *others = response_first(map(sides_of, texts))
    frame = as_frame(data, "data")
    if response in MODELLED and response not in frame:
        raise ValueError(
            f'formula needs the response too, as in ["y ~ 1", "{response} ~ {terms}"].'
        )
    formulas = {"location": designs_of(response, terms, frame)}
    for parameter, terms in others:
        if parameter in formulas or parameter not in MODELLED:
            raise ValueError(
                f"formula takes one response, and one formula each for scale, mu, sigma and p. "
                f"It has {response} and {parameter}, or one of them twice."
            )
        formulas[parameter] = designs_of(response, terms, frame)
    return described(formulas["location"][0].y, formulas, priors, options)


def response_first(formulas: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Order formulas by their sides. The response may be named like a parameter, if it is first."""
    return sorted(formulas, key=lambda sides: sides[0] in MODELLED)


def refuse_unordered(data: Any) -> None:
    """Refuse ``CensoredData`` where observations belong to rows."""
    if hasattr(data, "num_censored"):
        raise TypeError(
            "CensoredData does not keep the order of its observations, so they cannot be matched "
            "to rows. Pass the values, and censoring= with a label for each row."
        )


def by_row(
    tables: Mapping[str, Any], keywords: Mapping[str, Any], data: Any
) -> tuple[list[Any], Any]:
    """Look up the keywords that name a column of ``data``, and match all rows by index."""
    named: dict[str, Any] = {key: keywords.get(key) for key in ("censoring", "upper")}
    if named["upper"] is not None and named["censoring"] is None:
        raise ValueError('upper needs censoring, with the label "interval" where it applies.')
    if keywords.get("truncation") is not None:
        ends = truncation_ends(keywords["truncation"])
        named |= {f"truncation[{i}]": end for i, end in enumerate(ends)}
    if any(np.ndim(given) or isinstance(given, str) for given in named.values()):
        refuse_unordered(data)
    named = {key: column_or_values(data, given) for key, given in named.items()}
    found = matched({**tables, **named})
    censoring, upper, *ends = found[len(tables) :]
    rows = {"censoring": censoring, "upper": upper, "truncation": tuple(ends) or None}
    return found[: len(tables)], {**keywords, **rows}


def named_columns(keywords: Mapping[str, Any]) -> list[str]:
    """Return the columns that say how the observations were recorded."""
    given = (
        keywords.get("censoring"),
        keywords.get("upper"),
        *(() if keywords.get("truncation") is None else keywords["truncation"]),
    )
    return [name for name in given if isinstance(name, str)]


def described(
    y: Any,
    formulas: Formulas,
    priors: Priors,
    options: Mapping[str, Any],
    groups: Sequence[np.ndarray] = (),
) -> Description:
    """Describe a model whose rows are matched already. ``groups`` may each have their own grid."""
    name, log = "y" if formulas else "data", bool(options.get("log"))
    is_checked = isinstance(y, Sample)
    if options.get("censoring") is not None:
        y = from_kinds(as_vector(y, name), options["censoring"], options.get("upper"))
    if not groups:
        indexes = [grouping.index for grouping in formulas.get("mu", (None, []))[1]]
        groups = rows_by_group(indexes[0]) if indexes else ()
    sample = as_sample(y, options.get("resolution"), options.get("truncation"), name, groups, log)
    if options.get("resolution") is None and not is_checked:
        refuse_heaps(sample, name)
    components = as_count(options.get("components", 1), "components")
    if components > (most := max(1, min(MOST_COMPONENTS, len(sample) // FEWEST_MEMBERS))):
        raise ValueError(
            f"{len(sample)} observations allow at most {most} components, not {components}."
        )
    description = Description(
        sample,
        _with_atom(sample, priors, options.get("zeros"), log, name),
        log,
        components,
        as_positive(options.get("concentration", 2.0), "concentration"),
        name="y" if formulas else "x",
    )
    scale = as_positive(options.get("coefficient_scale", 2.5), "coefficient_scale")
    description = assemble(description, formulas, options.get("location"), scale)
    may_slip = (
        len(description.location.free) and description.priors.p != 1 and description.priors.mu != 0
    )
    if (
        may_slip
        and options.get("resolution") is None
        and (widened := with_cells_at_tied_ends(sample)) is not sample
    ):
        return replace(description, sample=with_coarseness(widened, groups, log))
    return description


def _with_atom(sample: Sample, priors: Priors, zeros: bool | None, log: bool, name: str) -> Priors:
    if priors.zero_probability is not None:
        if zeros is not None and not zeros:
            raise ValueError("priors has zero_probability, but zeros=False. Drop one of them.")
    elif zeros or (
        zeros is None and (sample.is_zero(sample.values).any() if log else has_excess_zeros(sample))
    ):
        priors = replace(priors, zero_probability=(1.0, 1.0))
    elif log:
        is_exact = sample.is_zero(sample.values) & (sample.widths == 0)
        is_under = (sample.values + sample.censored_above <= 0) & sample.is_censored
        mend = "log=True cannot take that without an atom at zero: pass zeros=True."
        refuse(is_exact | is_under, name, "a zero", mend)
    if priors.zero_probability is not None and not np.any(sample.admits_zero):
        raise ValueError("zeros=True, but the truncation leaves out zero. Drop one of them.")
    if priors.zero_probability is not None or log:
        others = sample.values[sample.values != 0]
        if len(others) == 0 or np.ptp(others) == 0:
            raise ValueError(f"Besides its zeros, {name} is constant. GSN needs two more values.")
    return priors
