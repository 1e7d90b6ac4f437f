"""How long jobs tell their caller where they are."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]  # (description, done, total)


def silent(description: str, done: float, total: float) -> None:
    """Show nothing."""
