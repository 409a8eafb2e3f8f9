"""Pictures of a map. Nothing heavy is imported until one is drawn."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Kind = Literal["umatrix", "components", "hits", "labels", "clusters", "curve", "net"]


def figure(
    model: Any, kind: Kind = "umatrix", *, data: Any = None, columns: Sequence[str] | None = None
) -> "Figure":
    """A picture of a `Model` or a trained `SOM`. `data` is whatever `SOM.predict` takes."""
    from somcli.formats.array_table import as_table
    from somcli.matching import Matcher
    from somcli.placement import to_host
    from somcli.plots.pictures import draw
    from somcli.plots.subject import Subject

    model = getattr(model, "model_", model)
    subject = Subject.of(model, columns)
    if data is not None:
        subject = subject.with_rows(Matcher(model, as_table(to_host(data), model)))
    return draw(subject, kind)
