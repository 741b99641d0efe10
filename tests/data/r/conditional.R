# Writes conditional.json. Run it in this folder: Rscript conditional.R
library(survival)
rows <- read.csv("clinics.csv")
rows$y <- rows$cured == "yes"
rows$pair <- 0:239 %/% 2
rows$unit <- floor(3 * sqrt(0:239))
rows$n <- 1 + rows$days %% 5 + 90 * (rows$pair == 3)
rows$s <- round(rows$n * rows$good / rows$days)
trials <- rows[rep(1:240, rows$n), ]
trials$y <- sequence(rows$n) <= trials$s

fit <- function(formula, written, data, count) {
  model <- clogit(written, data, control = coxph.control(eps = 1e-12, toler.chol = 1e-13))
  kept <- seq_len(count)
  list(formula = formula, estimates = coef(model)[kept], errors = sqrt(diag(vcov(model)))[kept])
}

jsonlite::write_json(list(
  fit("cured ~ age + dose | pair", y ~ age + dose + strata(pair), rows, 2),
  fit("cured ~ age + arm + offset(dose / 9) | unit", y ~ age + arm + offset(dose / 9) + strata(unit), rows, 3),
  fit("cured ~ age + dose | unit + year", y ~ age + dose + factor(year) + strata(unit), rows, 2),
  fit("cbind(s, n - s) ~ age + dose | pair", y ~ age + dose + strata(pair), trials, 2)
), "conditional.json", digits = NA, auto_unbox = TRUE)
