"""Finding what depends on what, by nudging one site at a time, and drawing it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from probabstract import ops, random
from probabstract.infer.sites import Site
from probabstract.infer.unconstrained import IMPOSSIBLE, anywhere, explore
from probabstract.ops import Array
from probabstract.ops.transforms import partition
from probabstract.runtime.arrays import to_numpy

if TYPE_CHECKING:
    from probabstract.infer.model import Model

POINTS = 8
"""How many points are compared. A dependence that shows at none of them is missed."""
_LOOKS = {
    "latent": {"shape": "ellipse"},
    "observed": {"shape": "ellipse", "style": "filled", "fillcolor": "lightgrey"},
    "deterministic": {"shape": "box"},
    "factor": {"shape": "octagon", "style": "filled", "fillcolor": "lightgrey"},
}


def _inputs(site: Site) -> list[bytes]:
    """Everything that the statement was given."""
    given = (site.distribution, None if site.kind == "latent" else site.value)
    return [to_numpy(leaf).tobytes() for leaf in partition(given)[0]]


def _other_values(site: Site, elsewhere: Site) -> Iterator[Array]:
    yield elsewhere.value
    if site.kind == "observed":  # it is the same at every point
        yield ops.add(site.value, 1)


def _points(model: "Model") -> list[dict[str, Site]]:
    found = []
    for attempt in range(POINTS):
        try:
            found.append(explore(model, anywhere(np.random.default_rng(attempt)), random.key(attempt))[0])
        except IMPOSSIBLE:
            if attempt == POINTS - 1 and not found:
                raise
    return found


def _children(model: "Model", point: Mapping[str, Site], name: str, value: Array) -> list[str]:
    """The sites whose inputs change when `name` alone does."""
    held = {other: site.value for other, site in point.items()}
    with suppress(*IMPOSSIBLE, IndexError):
        sites = model.run(lambda other, *_: held[other], overrides={**held, name: value})
        return [other for other in point if other != name and _inputs(sites[other]) != _inputs(point[other])]
    return []


def edges(model: "Model") -> tuple[dict[str, Site], list[tuple[str, str]]]:
    """The sites, and each (parent, child)."""
    points = _points(model)
    found = {
        (name, child): None
        for point, elsewhere in zip(points, points[1:] + points[:1], strict=True)
        for name, site in point.items()
        if site.kind != "factor"
        for value in _other_values(site, elsewhere[name])
        for child in _children(model, point, name, value)
    }
    return points[0], list(found)


def drawn(model: "Model") -> Any:
    try:
        import graphviz
    except ImportError as error:
        raise ImportError('a graph needs graphviz. Run: pip install "probabstract[plot]"') from error
    sites, links = edges(model)
    # Names are the user's text. They appear only in labels, escaped, so none is read as a port or as markup.
    nodes, picture = {name: f"site{position}" for position, name in enumerate(sites)}, graphviz.Digraph()
    for name, site in sites.items():
        shape = " × ".join(map(str, ops.shape(site.value)))
        lines = [name, f"~ {type(site.distribution).__name__}" if site.distribution is not None else "", shape]
        label = r"\n".join(graphviz.escape(line.replace("&", "&amp;")) for line in lines if line)
        picture.node(nodes[name], graphviz.nohtml(label), **_LOOKS[site.kind])
    picture.edges((nodes[parent], nodes[child]) for parent, child in links)
    return picture
