"""What `fit` does. `learn.py` runs the steps in order:

inputs/       prepares the rows, the forms of the target and the predictors
candidates/   makes equations from them
score/        fits each to the sample, and measures its held-out error
select.py     chooses among them
finish.py     makes the winner a model: refit.py fits every row, calibrate.py adds intervals
assess.py     repeats all of that without each outer fold, beside baseline.py
forecast/     has the candidates and intervals of --time
summary/      gathers what was found
settings.py   holds every tuning number
"""
