"""Charts as one matplotlib figure, for `result.plot`."""

import io
from collections.abc import Sequence

from matplotlib.figure import Figure

from unbend.render.charts import paint
from unbend.render.charts.labels import wrapped
from unbend.render.charts.marks import Chart

_MARGINS = 70  # For a panel's title and its x axis.


class ChartFigure(Figure):
    """Shows itself in a notebook, which a bare figure does only once pyplot has made one."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def figure(charts: Sequence[Chart]) -> Figure:
    """Each chart starts on a line of its own."""
    lines = [
        c.panels[k : k + c.columns] for c in charts for k in range(0, len(c.panels), c.columns)
    ]
    columns = max(map(len, lines))
    heights = [max(map(paint.axes_height, line)) for line in lines]
    size = columns * paint.WIDTH / 72, (sum(heights) + _MARGINS * len(lines)) / 72
    with paint.house_style():
        made = ChartFigure(size, layout="constrained")
        grid = made.add_gridspec(len(lines), columns, height_ratios=heights)
        for row, line in enumerate(lines):
            for column, panel in enumerate(line):
                ax = paint.style_axes(made.add_subplot(grid[row, column]))
                paint.paint(ax, panel)
                title = "\n".join(wrapped(panel.title, 30, 3))
                if charts[0].matrix and column > row:
                    ax.set_axis_off()
                    ax.text(0.5, 0.5, title, ha="center", size=17, transform=ax.transAxes)
                else:
                    ax.set_title(
                        title, {"size": 10, "weight": "bold"}, "left", paint.key_height(panel)
                    )
    return made
