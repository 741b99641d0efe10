# Rscript lm.R FILE FORMULA: prints the estimates, then their standard errors.

arguments <- commandArgs(trailingOnly = TRUE)
fit <- lm(as.formula(arguments[2]), data.table::fread(arguments[1]))
cat(sprintf("%.17g", coef(summary(fit))[, 1:2]))
