"""The clock of a schema."""

from geotraj.io.times import Clock as Clock
