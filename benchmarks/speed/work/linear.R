# Rscript linear.R lm|lasso FILE ROWS COLUMNS: prints the seconds, then the answer.
# FILE holds doubles: each predictor in turn, then the target.

arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.integer(arguments[3])
columns <- as.integer(arguments[4])
input <- file(arguments[2], "rb")
x <- matrix(readBin(input, "double", rows * columns), rows)
y <- readBin(input, "double", rows)
close(input)

if (arguments[1] == "lm") {
  work <- function() coef(summary(lm(y ~ x)))[, 1:2]
} else {
  suppressPackageStartupMessages(library(glmnet))
  set.seed(0)
  work <- function() coef(cv.glmnet(x, y, nfolds = 10), s = "lambda.min")
}

seconds <- c()
while (length(seconds) < 3 && sum(seconds) < 4) {
  seconds <- c(seconds, system.time(answer <- work())[["elapsed"]])
}
cat(sprintf("%.17g", c(min(seconds), as.numeric(answer))))
