# Writes hypotheses.json: R's Wald tests, Newey-West errors and tests of nested models.
# Run from this folder, after families.R: Rscript hypotheses.R
suppressMessages({library(jsonlite); library(car); library(sandwich)})
d <- read.csv("clinics.csv", stringsAsFactors = TRUE)
d$step <- (seq_len(nrow(d)) * 77) %% 241  # A time for each row, out of order.

# What follows a bar becomes indicators.
fit <- function(formula, family, rows = d, weights = NULL) {
  f <- as.formula(sub("\\| (\\w+)", "+ factor(\\1)", formula))
  environment(f) <- environment()
  given <- if (is.null(weights)) rep(1, nrow(rows)) else rows[[weights]]
  if (family == "gaussian") return(lm(f, rows, weights = given))
  glm(f, get(sub("gamma", "Gamma", family)), rows, given, control = list(epsilon = 1e-15, maxit = 200))
}

wald <- function(formula, test, family = "gaussian", se = "classical", cluster = NULL) {
  m <- fit(formula, family)
  v <- if (!is.null(cluster)) vcovCL(m, d[[cluster]], type = "HC1") else switch(se,
    classical = vcov(m), hac = NeweyWest(m, 4, prewhite = FALSE, adjust = TRUE), vcovHC(m, toupper(se)))
  kind <- if (family %in% c("binomial", "poisson")) "Chisq" else "F"
  df <- if (is.null(cluster)) df.residual(m) else length(unique(d[[cluster]])) - 1
  h <- linearHypothesis.default(m, test, vcov. = v, test = kind, error.df = df)
  list(formula = formula, test = paste(test, collapse = ", "), family = family, se = se,
       cluster = cluster, statistic = h[[kind]][2], p_value = h[2, ncol(h)], df = h$Df[2])
}
linearHypothesis.default <- getS3method("linearHypothesis", "default")

hac <- function(formula, lags, family = "gaussian", time = NULL, group = NULL, weights = NULL) {
  m <- fit(formula, family, if (is.null(time)) d else d[order(d[[time]]), ], weights)
  v <- NeweyWest(m, lags, prewhite = FALSE, adjust = TRUE)
  if (!is.null(group)) {
    rows <- d[order(d[[group]], d[[time]]), ]
    m <- fit(formula, family, rows)
    within <- ave(rows[[time]], rows[[group]], FUN = seq_along)
    near <- pmax(1 - abs(outer(within, within, "-")) / (lags + 1), 0) * outer(rows[[group]], rows[[group]], "==")
    v <- sandwich(m, meat. = t(estfun(m)) %*% near %*% estfun(m) / df.residual(m))
  }
  terms <- names(coef(m))
  if (grepl("|", formula, fixed = TRUE)) terms <- terms[!grepl("Intercept|factor", terms)]
  list(formula = formula, lags = lags, family = family, time = time, group = group,
       weights = weights, errors = I(unname(sqrt(diag(v))[terms])))
}

nested <- function(small, large, family = "gaussian", weights = NULL) {
  rows <- if (grepl("gappy", large)) na.omit(d) else d
  a <- anova(fit(small, family, rows, weights), fit(large, family, rows, weights),
             test = if (family %in% c("binomial", "poisson")) "LRT" else "F")
  list(formulas = c(small, large), family = family, weights = weights, df = a$Df[2],
       statistic = if (is.null(a$F)) a$Deviance[2] else a$F[2], p_value = a[2, ncol(a)])
}

write_json(list(
  wald = list(
    wald("score ~ age + log(dose) + arm", "armb = armc"),
    wald("score ~ age + log(dose) + arm", c("(Intercept) + 50 * age = 10", "2 log(dose) - armb = 1")),
    wald("score ~ age * arm + gappy", c("age:armb", "age:armc"), se = "hc3"),
    wald("score ~ 0 + arm + age", c("arma = armb", "armb = armc"), se = "hc1", cluster = "clinic"),
    wald("score ~ age + dose", c("age = 0.1", "dose = 1"), se = "hac"),
    wald("score ~ age + dose + arm | clinic", c("armb = dose", "armc = 0")),
    wald("cured ~ age + dose + arm", c("armb = 0", "armc = 0"), "binomial"),
    wald("visits ~ age + log(days) + arm | year", "log(days) = 1", "poisson", "hc1"),
    wald("visits ~ age + log(days) + arm", c("log(days) = 1", "armc = 0"), "quasipoisson")
  ),
  hac = list(
    hac("score ~ age + dose + arm", 0), hac("score ~ age + gappy", 5), hac("score ~ age", 200),
    hac("score ~ age + dose", 3, time = "step", weights = "w"),
    hac("score ~ age + dose | clinic", 3, time = "step"),
    hac("score ~ age + dose", 2, time = "step", group = "clinic"),
    hac("visits ~ age + offset(log(days))", 4, "poisson"), hac("cured ~ age", 2, "binomial", "step")
  ),
  nested = list(
    nested("score ~ 1", "score ~ age + arm"), nested("score ~ age", "score ~ poly(age, 3) + gappy"),
    nested("log(cost) ~ year", "log(cost) ~ factor(year)", weights = "w"),
    nested("score ~ 0 + age", "score ~ age"), nested("score ~ offset(dose)", "score ~ dose"),
    nested("score ~ I(age + dose)", "score ~ age + dose"),
    nested("score ~ age", "score ~ age | clinic"), nested("score ~ age | town", "score ~ age | clinic"),
    nested("score ~ age | year", "score ~ age + arm + factor(year)"),
    nested("cured ~ age", "cured ~ age * arm", "binomial"),
    nested("cbind(good, days - good) ~ age", "cbind(good, days - good) ~ age + dose", "binomial"),
    nested("visits ~ age + offset(log(days))", "visits ~ age + log(days) | year", "poisson"),
    nested("cost ~ age", "cost ~ age + arm", "gamma")
  )
), "hypotheses.json", auto_unbox = TRUE, digits = 12, null = "null", pretty = TRUE)
