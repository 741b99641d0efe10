# Rscript peers.R PEER PACKAGE FOLDER JOBS THREADS
# FOLDER/0, FOLDER/1, ... each hold train.csv and test.csv, and get outcome.bin (the fit's seconds,
# then the predictions) or failure.txt.

arguments <- commandArgs(trailingOnly = TRUE)
suppressPackageStartupMessages(library(arguments[2], character.only = TRUE))
threads <- as.integer(arguments[5])

predictors <- function(table) table[names(table) != "y"]
dummies <- function(table) model.matrix(~., predictors(table))[, -1, drop = FALSE]

# Each peer fits, and returns a function that predicts.
peers <- list(
  lm = function(train) {
    model <- lm(y ~ ., train)
    function(test) predict(model, test)
  },

  # The lasso at lambda.min. glmnet needs two columns; a column of zeros changes nothing.
  glmnet = function(train) {
    model <- cv.glmnet(cbind(dummies(train), 0), train$y)
    function(test) predict(model, cbind(dummies(test), 0), s = "lambda.min")
  },

  # A smooth for each column with ten or more values, with fewer knots where rows are few.
  # Past 1,000 rows it gets mgcv's fastest settings: cubic splines on discretized columns.
  mgcv = function(train) {
    x <- predictors(train)
    smooth <- vapply(x, function(column) is.numeric(column) && length(unique(column)) >= 10, NA)
    straight <- sum(vapply(x[!smooth], function(column) max(nlevels(column) - 1, 1), 0))
    k <- max(3, min(10, (nrow(x) - straight - 2) %/% max(sum(smooth), 1)))
    large <- nrow(x) > 1000 && any(smooth)
    smooths <- sprintf("s(%s, k = %d, bs = '%s')", names(x), k, if (large) "cr" else "tp")
    formula <- reformulate(ifelse(smooth, smooths, names(x)), "y")
    model <- bam(formula, data = train, discrete = large, nthreads = threads)
    function(test) predict(model, test, discrete = FALSE)
  },

  # At most eight terms besides the intercept, with products of two.
  earth = function(train) {
    model <- earth(y ~ ., train, degree = 2, nprune = 9)
    function(test) predict(model, test)
  },

  mfp2 = function(train) {
    model <- mfp2(dummies(train), train$y, criterion = "aic", verbose = FALSE)
    function(test) predict(model, newdata = dummies(test))
  }
)

run <- function(folder) {
  train <- read.csv(file.path(folder, "train.csv"), stringsAsFactors = TRUE)
  test <- read.csv(file.path(folder, "test.csv"))
  for (name in names(Filter(is.factor, train))) {
    test[[name]] <- factor(test[[name]], levels(train[[name]]))
  }
  set.seed(0)
  start <- Sys.time()
  predictor <- peers[[arguments[1]]](train)
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  writeBin(c(seconds, as.numeric(predictor(test))), file.path(folder, "outcome.bin"))
}

for (folder in file.path(arguments[3], seq_len(as.integer(arguments[4])) - 1L)) {
  tryCatch(
    suppressWarnings(run(folder)),
    error = function(error) writeLines(conditionMessage(error), file.path(folder, "failure.txt"))
  )
}
