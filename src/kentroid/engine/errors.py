"""What the engine raises. Each message is written to be shown to a user."""


class InputError(ValueError):
    """The data or an option cannot be used."""


class RowError(InputError):
    """One row cannot be used. A front can name the place in its own terms."""

    def __init__(self, row: int, column: int | None, problem: str) -> None:
        super().__init__(row, column, problem)
        self.row = row
        self.column = column
        self.problem = problem

    def __str__(self) -> str:
        column = "" if self.column is None else f", column {self.column}"
        return f"row {self.row}{column} {self.problem}"


class ClusteringWarning(UserWarning):
    """The result is valid, but not quite what was asked for."""
