"""What `fit` does. `run.py` calls these in order:

inputs/        prepares the rows, the forms of the target and the predictors
procedure.py   proposes candidates, and selects one
  propose/     makes them; forecast/ makes those of --time
  scorer.py    fits each to the sample through the engine, and holds rows out
  select.py    has the one criterion
finish.py      makes the winner a model: refit.py fits every row, calibrate.py adds intervals
assess.py      repeats all of that without each outer fold, beside baseline.py
summary/       gathers what was found

settings.py holds every number that is tuned.
"""
