"""Reading times in one partition as they are read in the whole."""

from dataclasses import dataclass

import pandas as pd

from geotraj.cluster.rows import spaced
from geotraj.io.times import day_comes_first, join_times

COMPANY = 200


@dataclass(frozen=True)
class Clock:
    """Some columns that make a time, with rows from all over the data set.

    Those are read along with each partition, which alone may not show its unit or its time zone.
    """

    company: pd.DataFrame
    dayfirst: bool | None

    @classmethod
    def of(cls, sample: pd.DataFrame, dayfirst: bool | None) -> "Clock":
        """The clock for a sample of the columns."""
        filled = sample.dropna()
        if dayfirst is None:
            dayfirst = day_comes_first(sample.iloc[:, 0])
        return cls(filled.take(spaced(len(filled), COMPANY)), dayfirst)

    def times(self, table: pd.DataFrame) -> pd.Series:
        """The datetimes of the table's rows."""
        parts = pd.concat([self.company, table[self.company.columns]], ignore_index=True)
        times = join_times(parts, dayfirst=self.dayfirst)
        return times.iloc[len(self.company) :].set_axis(table.index)
