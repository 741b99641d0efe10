"""What `fit --time` adds to the search.

timeline.py   reads the periods and the series off the rows
trend.py      the parts that follow the level; seasons.py, those that repeat; pairs.py, their pairs
priors.py     sets the penalties
equations.py  proposes the candidates, and tunes their memory and their damping
condense.py   adds the winner's shocks up to one curve
recurring.py  tells peaks from typos
intervals.py  gives the model its horizon, and intervals from forward errors
naive.py      the rival: the same period last time
backtest.py   the errors on the outer folds, and the distance to which they reach
future.py     the recent past and the forecast, for a chart
outlook.py    the trend and the seasons, for the verdict and the report
"""
