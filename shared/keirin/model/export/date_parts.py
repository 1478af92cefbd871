"""`calendar_parts.py` as nodes."""

import calendar

import numpy as np

from keirin.data.cells.calendar_parts import TIME, calendar_part
from keirin.learning.onnx_graph import Graph

_DAY = 86_400
_DAYS_PER_ERA = 146_097  # 400 years, after which the calendar repeats
_FIRST_OF_MARCH_0 = -719_468  # years that start in March end with their leap day
_HOURS_OF_A_LEAP_YEAR = np.arange("2000", "2001", dtype="M8[h]").astype("M8[s]")


class DateParts:
    def __init__(self, graph: Graph, seconds: str) -> None:
        """`seconds` is float64 (n_rows,), since 1970, with NaN for a gap."""
        self._graph, self._is_known = graph, graph.op("Less", graph.op("Abs", seconds), np.inf)
        self._counts = self._counted(graph.cast(graph.op("Where", self._is_known, seconds, 0.0), np.int64))

    def part(self, name: str) -> str:
        """Float64 (n_rows,), with NaN for a gap."""
        if name in self._counts:
            values = self._graph.cast(self._counts[name], np.float64)
        else:  # a sine or a cosine, looked up so that its last digit is the same
            cycle = name.partition(" ")[2]
            counts = calendar_part(_HOURS_OF_A_LEAP_YEAR, cycle).astype(np.int64)
            waves = np.zeros(counts.max() + 1)
            waves[counts] = calendar_part(_HOURS_OF_A_LEAP_YEAR, name)
            values = self._graph.op("Gather", waves, self._counts[cycle])
        return self._graph.op("Where", self._is_known, values, np.nan)

    def _counted(self, seconds: str) -> dict[str, str]:
        op = self._graph.op

        def divided(value: str, by: int) -> tuple[str, str]:
            rest = op("Mod", value, by)  # never negative, whereas Div alone would round towards zero
            return op("Div", op("Sub", value, rest), by), rest

        days, of_day = divided(seconds, _DAY)
        hour, of_hour = divided(of_day, 3600)
        era, of_era = divided(op("Sub", days, _FIRST_OF_MARCH_0), _DAYS_PER_ERA)
        century, of_century = divided(op("Add", op("Mul", of_era, 4), 3), _DAYS_PER_ERA)
        year, quarters = divided(op("Add", op("Mul", op("Div", of_century, 4), 4), 3), 1461)
        since_march = op("Div", quarters, 4)
        year = op("Add", op("Mul", century, 100), year)  # of the era

        # The rest is read off a year from March, 1999, to February, 2000.
        dates = np.arange("1999-03", "2000-03", dtype="M8[D]").astype("M8[s]")
        month, day, day_of_year = (calendar_part(dates, p).astype(np.int64) for p in ("month", "day", "day of year"))
        is_leap = np.array([calendar.isleap(of_400) for of_400 in range(400)], np.int64)
        is_next_year = op("Gather", (month <= 2).astype(np.int64), since_march)
        leap_day = op("Mul", op("Gather", is_leap, year), op("Sub", 1, is_next_year))
        return {
            TIME: seconds,
            "year": op("Add", op("Add", op("Mul", era, 400), year), is_next_year),
            "month": op("Gather", month, since_march),
            "day": op("Gather", day, since_march),
            "weekday": op("Mod", op("Add", days, 3), 7),
            "day of year": op("Add", op("Gather", day_of_year, since_march), leap_day),
            "hour": hour,
            "minute": op("Div", of_hour, 60),
        }
