"""`python pandas_lm.py FILE TARGET [PREDICTOR...]`: prints the estimates, then their errors."""

import sys

import pandas as pd
import statsmodels.api as sm

path, target, *predictors = sys.argv[1:]
table = pd.read_csv(path, engine="pyarrow")
x = table[predictors] if predictors else table.drop(columns=target)
fit = sm.OLS(table[target], sm.add_constant(x)).fit()
print(*fit.params, *fit.bse)
