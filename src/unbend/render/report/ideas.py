"""What each section is about, for a reader who is new to regression."""

VERDICT = (
    "Held-out error is how far predictions miss on rows that the model never saw. Lower is better."
)
WRITTEN = (
    "This is exactly the model that the formula writes, with nothing chosen or filled in. RMSE is"
    " the typical miss, and it flatters a model unless the rows were held out."
)
COMPARED = (
    "Each formula predicts rows that it was not fitted to, on the same folds and on one scale."
    " Lower is better, and a gap that chance could explain is a tie."
)
PROFILED = (
    "Clean first; then decide, each on its own, whether to normalize, standardize, transform or"
    " regularize. These are hints from the columns alone: unbend fit tests them on held-out rows."
)
DATA = (
    "Cleaning comes first, since no model can mend a misread column. The six numbers show where"
    " each column's values lie, and the pair panel shows how columns move together."
)
SHAPES = (
    "A histogram shows where a column's values lie, and a long tail on one side is skew. The pair"
    " panel shows how columns move together."
)
SCALING = (
    "Scaling changes a column's units, never its shape: normalizing (min-max) maps it onto 0 to 1,"
    " and standardizing (z-scores) subtracts its mean and divides by its standard deviation."
    " Neither changes the error of least squares with an intercept, but a penalty needs columns in"
    " like units."
)
TRANSFORMS = (
    "Unlike scaling, a transform such as the log changes a column's shape, so a bent relation can"
    " become a straight one. Columns need not be normal: skew is only a hint, and held-out error"
    " decides."
)
REGULARIZATION = (
    "Regularizing leaves the data alone: a penalty (ridge or lasso) shrinks the coefficients, so"
    " that a model with many terms stops fitting noise. A stronger penalty always raises the"
    " training error, and helps only while the held-out error falls."
)
MODEL = (
    "A coefficient is the change that goes with one more of its term, the others held equal; a"
    " curve shows the same in the column's own units. Both are association, not cause."
)
CHECKS = (
    "A residual is what the model missed: the actual value less the fitted one. Residuals should"
    " look like noise, and a pattern in them is something that the model has not caught."
)
REPEAT = "The same data, version and command give the same figures."
