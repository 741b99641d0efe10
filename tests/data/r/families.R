# Writes clinics.csv (made up) and families.json, R's answers for families and absorbed effects.
# Run from this folder: Rscript families.R
suppressMessages({library(jsonlite); library(MASS); library(sandwich); library(glmnet)})
options(width = 250, useFancyQuotes = FALSE)

set.seed(12)
n <- 240
d <- data.frame(
  age = round(runif(n, 20, 80)), dose = round(rlnorm(n, 0, 0.5), 2), w = sample(1:4, n, TRUE),
  arm = sample(c("a", "b", "c"), n, TRUE), clinic = sample(101:116, n, TRUE),
  year = sample(2019:2024, n, TRUE), days = sample(5:40, n, TRUE)
)
d$town <- paste0("t", d$clinic %/% 2)
d$gappy <- replace(round(rnorm(n), 2), c(3, 50), NA)
eta <- with(d, (age - 50) / 40 + 0.5 * log(dose) + 0.4 * (arm == "b") + sin(clinic) / 3)
d$cured <- ifelse(runif(n) < plogis(eta), "yes", "no")
d$visits <- rpois(n, exp(eta) * d$days / 10)
d$good <- rbinom(n, d$days, plogis(eta))
d$cost <- round(rgamma(n, 4, 4 / exp(2 + eta / 2)), 2)
d$score <- round(10 + 3 * eta + rt(n, 2), 2)
write.csv(d, "clinics.csv", row.names = FALSE, quote = FALSE, na = "")

tight <- list(epsilon = 1e-15, maxit = 200)
errors <- function(v, terms) unname(sqrt(diag(v))[terms])

# `absorbed` are the indicators that stand for what follows the bar.
describe <- function(formula, family, link = NULL, weights = NULL, absorbed = NULL) {
  f <- as.formula(if (is.null(absorbed)) formula else sub("\\|.*", paste("+", absorbed), formula))
  d$cured <- factor(d$cured)
  d$given <- if (is.null(weights)) rep(1, n) else d[[weights]]
  environment(f) <- environment()
  maker <- get(sub("gamma", "Gamma", family))
  kind <- if (is.null(link)) maker() else maker(link)
  plain <- family == "gaussian" && is.null(link)
  m <- if (plain) lm(f, d, weights = given) else glm(f, kind, d, given, control = tight)
  terms <- names(which(!is.na(coef(m))))
  if (!is.null(absorbed)) terms <- terms[!grepl("Intercept|factor|town|interaction", terms)]
  used <- d[rownames(model.frame(m)), ]
  shown <- if (plain) NULL else capture.output(summary(glm(f, kind, d, given)))
  predicted <- suppressWarnings(predict(m, head(used), se.fit = TRUE))
  list(
    formula = formula, family = family, link = link, weights = weights, terms = I(terms),
    estimates = I(unname(coef(m)[terms])), classical = I(errors(vcov(m), terms)),
    p_values = I(unname(coef(summary(m))[terms, 4])),
    hc1 = I(errors(vcovHC(m, "HC1"), terms)), hc3 = I(errors(vcovHC(m, "HC3"), terms)),
    clustered = I(errors(vcovCL(m, used$days, type = "HC1"), terms)),
    two_way = I(errors(vcovCL(m, used[c("clinic", "days")], type = "HC1"), terms)),
    deviance = deviance(m), null_deviance = m$null.deviance, df_residual = df.residual(m),
    aic = AIC(m), r_squared = if (plain) summary(m)$r.squared,
    fitted = unname(head(fitted(m))), eta = unname(predicted$fit), se = unname(predicted$se.fit),
    leverage = unname(head(hatvalues(m))), cooks = unname(head(cooks.distance(m))),
    text = if (is.null(absorbed) && !plain) shown[-(1:grep("^Deviance Res", shown))]
  )
}

huber <- function(formula, weights = NULL, written = formula) {
  d$given <- if (is.null(weights)) rep(1, n) else d[[weights]]
  m <- rlm(as.formula(written), d, weights = given, acc = 1e-13, maxit = 500)
  terms <- grep("factor", names(coef(m)), invert = TRUE, value = TRUE)
  if (written != formula) terms <- terms[-1]
  table <- coef(summary(m))[terms, ]
  list(
    formula = formula, weights = weights, sigma = m$s,
    estimates = unname(table[, 1]), classical = unname(table[, 2])
  )
}

lasso <- function(family, y, lambda) {
  x <- model.matrix(~ age + dose + arm, d)[, -1]
  m <- glmnet(x, y, family, weights = d$w, lambda = lambda * 4:1, thresh = 1e-16)
  list(family = family, lambda = lambda, estimates = as.numeric(coef(m)[, 4]))
}

write_json(list(
  models = list(
    describe("cured ~ age + log(dose) + arm + gappy", "binomial"),
    describe("cured ~ age + arm", "binomial", "probit", "w"),
    describe("cured ~ 0 + dose + arm", "binomial", "cloglog"),
    describe("cbind(good, days - good) ~ age + arm", "binomial"),
    describe("cbind(good, days - good) ~ age + dose", "binomial", NULL, "w"),
    describe("I(good/days) ~ age * arm", "quasibinomial", NULL, "days"),
    describe("visits ~ age + arm + offset(log(days))", "poisson"),
    describe("visits ~ age + dose", "poisson", "sqrt", "w"),
    describe("visits ~ age + arm + offset(log(days))", "quasipoisson"),
    describe("cost ~ age + arm", "gamma"),
    describe("cost ~ age + log(dose)", "gamma", "log", "w"),
    describe("cost ~ age + arm", "gaussian", "log"),
    describe("score ~ age + dose | clinic", "gaussian", absorbed = "factor(clinic)"),
    describe("score ~ age + arm + gappy | clinic + year + town", "gaussian", NULL, "w",
             "factor(clinic) + factor(year)"),
    describe("score ~ age + dose | arm:year", "gaussian", absorbed = "interaction(arm, year)"),
    describe("visits ~ age + dose + offset(log(days)) | clinic + year", "poisson",
             absorbed = "factor(clinic) + factor(year)"),
    describe("cured ~ age + arm | town", "binomial", absorbed = "town")
  ),
  huber = list(
    huber("score ~ age + arm"), huber("score ~ age + dose", "w"),
    huber("score ~ age + dose | clinic", written = "score ~ age + dose + factor(clinic)")
  ),
  lasso = list(lasso("binomial", d$cured, 0.03), lasso("poisson", d$visits, 0.15))
), "families.json", digits = 12, auto_unbox = TRUE, null = "null", na = "null")
