"""A forecast of many series: a regression that they share, and each one's own path.

layout.py     tells whether a table has many series, and which cycles they go round
weeks.py      lines up the weeks of different years
panel.py      holds those facts, and the rows
grid.py       puts the rows in an array of periods by series
typos.py      judges each target within its series
shared.py     fits the other columns and the holidays; controls.py says what it holds equal
seasons.py    finds each series' seasons in what is left; smoothing.py, its level and trend
paths.py      averages those on two scales
intervals.py  sizes each series' errors, and calibrates them on forward tests
build.py      makes one sum of parts of all that
trial.py      tries it with curves, with lines and with no other column, and fits the best
backtest.py   repeats the whole from earlier origins, against the same period last time
outlook.py    gathers what the verdict and the report say
"""
