"""Kernels as sums of products of radial correlations, which is the form that the fast solvers know."""

from collections.abc import Sequence
from typing import NamedTuple

from probabstract.ops import Array

Profiles = tuple[tuple[str, ...], ...]
"""Those of each term's factors."""


class Factor(NamedTuple):
    """profile(|inverse_scale · (x − y)|², shape) between the rows of `points`, which may be features of the inputs."""

    profile: str
    points: Array
    inverse_scale: Array = 1.0
    shape: Array = 1.0


class Term(NamedTuple):
    """A variance times its factors. With none it is a constant, or white noise."""

    variance: Array
    factors: Sequence[Factor] = ()
    is_white: bool = False

    def times(self, other: "Term") -> "Term":
        is_white = self.is_white or other.is_white  # every correlation is one on the diagonal
        return Term(self.variance * other.variance, () if is_white else (*self.factors, *other.factors), is_white)


def profiles_of(terms: Sequence[Term]) -> Profiles:
    return tuple([tuple([factor.profile for factor in term.factors]) for term in terms])


def packed(terms: Sequence[Term]) -> list[Array]:
    """As the arguments of a routine: each variance, and then the three arrays of each of its factors."""
    return [x for term in terms for x in (term.variance, *[array for factor in term.factors for array in factor[1:]])]


def unpacked(arrays: Sequence[Array], profiles: Profiles) -> list[Term]:
    rest = iter(arrays)
    return [
        Term(next(rest), [Factor(name, next(rest), next(rest), next(rest)) for name in names]) for names in profiles
    ]
