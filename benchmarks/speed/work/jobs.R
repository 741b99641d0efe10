# Rscript jobs.R JOB FILE ROWS COLUMNS: prints the seconds, then the answer.
# FILE holds doubles: each predictor in turn, then the target, and for times whether each ended.

arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.integer(arguments[3])
columns <- as.integer(arguments[4])
input <- file(arguments[2], "rb")
x <- matrix(readBin(input, "double", rows * columns), rows)
y <- readBin(input, "double", rows)
ended <- readBin(input, "double", rows)
close(input)

slopes <- function(table) table[paste0("x", seq_len(columns)), 1:2]
censored <- function(type) function() {
  fit <- survival::survreg(survival::Surv(y, ended, type = type) ~ x, dist = arguments[1])
  slopes(summary(fit)$table)
}
# Without lmerTest, whose degrees of freedom would take longer still.
mixed <- function(formula) function() {
  coef(summary(lme4::lmer(formula, data.frame(y, x = x))))[, 1:2]
}
set.seed(0)
jobs <- list(
  lm = list("stats", function() coef(summary(lm(y ~ x)))[, 1:2]),
  lasso = list("glmnet", function() coef(glmnet::cv.glmnet(x, y, nfolds = 10), s = "lambda.min")),
  negbin = list("MASS", function() slopes(coef(summary(MASS::glm.nb(y ~ x))))),
  tweedie = list("statmod", function() slopes(coef(summary(glm(y ~ x, statmod::tweedie(1.5, 0)))))),
  ordinal = list("MASS", function() slopes(coef(summary(MASS::polr(factor(y) ~ x, Hess = TRUE))))),
  weibull = list("survival", censored("right")),
  lognormal = list("survival", censored("right")),
  gaussian = list("survival", censored("left")),
  sloped = list("lme4", mixed(y ~ x.1 + (x.1 | x.2))),
  crossed = list("lme4", mixed(y ~ x.1 + (1 | x.2) + (1 | x.3))),
  instrumented = list("AER", function() coef(summary(AER::ivreg(y ~ x[, 1:8] | x[, -8])))[, 1:2]),
  # The quickest of its exact methods on many rows.
  quantile = list("quantreg", function() {
    slopes(coef(summary(quantreg::rq(y ~ x, 0.9, method = "pfn"), se = "nid")))
  })
)
job <- jobs[[arguments[1]]]
suppressPackageStartupMessages(library(job[[1]], character.only = TRUE))
work <- job[[2]]

seconds <- c()
while (length(seconds) < 3 && sum(seconds) < 4) {
  seconds <- c(seconds, system.time(answer <- work())[["elapsed"]])
}
cat(sprintf("%.17g", c(min(seconds), as.numeric(answer))))
