"""Figures on standard output."""

from collections.abc import Mapping


def print_table(title: str, rows: Mapping[str, Mapping[str, float]], decimals: int | None = None) -> None:
    """By default, columns that stay under 3 get three decimals and others one. Counts get none."""
    columns = [[title, *rows]]
    for name in dict.fromkeys(name for row in rows.values() for name in row):
        values = [row.get(name) for row in rows.values()]
        places = decimals or (3 if all(abs(value or 0) < 3 for value in values) else 1)
        cells = ["" if v is None else str(v) if isinstance(v, int) else f"{v:.{places}f}" for v in values]
        columns.append([name, *cells])
    first, *widths = (max(map(len, column)) for column in columns)
    print()
    for label, *cells in zip(*columns, strict=True):
        print(
            label.ljust(first),
            *(cell.rjust(width) for cell, width in zip(cells, widths, strict=True)),
            sep="  ",
        )
