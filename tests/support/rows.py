import pytest


def nearly(row):
    """Equal to a row that differs only by rounding in the score's last place."""
    return row | {"score": pytest.approx(row["score"], abs=1.01e-4)}
