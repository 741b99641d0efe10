# Writes patients.csv (made up) and likelihoods.json: R's answers for the likelihoods that have
# parameters of their own. Run from this folder: Rscript likelihoods.R
suppressMessages({
  library(jsonlite); library(MASS); library(sandwich); library(survival)
  library(quantreg); library(statmod); library(car)
})
options(width = 250, useFancyQuotes = FALSE)

set.seed(25)
n <- 300
d <- data.frame(
  age = round(runif(n, 20, 80), 1), dose = round(rlnorm(n, 0, 0.5), 3), w = sample(1:4, n, TRUE),
  arm = sample(c("a", "b", "c"), n, TRUE), clinic = sample(101:120, n, TRUE),
  days = sample(5:40, n, TRUE)
)
eta <- with(d, (age - 50) / 40 + 0.5 * log(dose) + 0.4 * (arm == "b") + sin(clinic) / 4)
d$visits <- rnbinom(n, size = 2, mu = exp(eta) * d$days / 10)
d$claim <- round(rgamma(n, 2 * rpois(n, exp(eta)), 0.02), 2)
d$mark <- cut(2 * eta + rlogis(n), c(-Inf, -1, 0.5, 2, Inf), c("poor", "fair", "good", "fine"))
ends <- rweibull(n, 1.5, exp(3 + eta))
leaves <- runif(n, 5, 90)
d$time <- round(pmin(ends, leaves), 2)
d$died <- as.numeric(ends < leaves)
d$spend <- round(pmax(0, 20 + 30 * eta + rnorm(n, 0, 25)), 2)
d$wait <- round(exp(2 + eta / 2 + rnorm(n, 0, 0.3)), 4)
write.csv(d, "patients.csv", row.names = FALSE, quote = FALSE)

tight <- list(epsilon = 1e-13, maxit = 200)
fitter <- function(options) function(f) {
  environment(f) <- environment()
  given <- if (is.null(options$weights)) rep(1, n) else d[[options$weights]]
  switch(if (is.null(options$family)) "quantile" else options$family,
    negbin = glm.nb(f, d, given, control = do.call(glm.control, tight)),
    tweedie = glm(f, tweedie(options$power, 0), d, given, control = tight),
    ordinal = polr(f, d, given, Hess = TRUE, control = list(reltol = 1e-15, maxit = 1000)),
    quantile = rq(f, options$quantile, d, weights = given),
    survreg(f, d, given, dist = options$family, control = list(rel.tolerance = 1e-13))
  )
}

# Each term's fall in the deviance, when it follows the terms before it.
sequential <- function(fit, f, deviance_of) {
  labels <- attr(terms(f), "term.labels")
  offsets <- grep("^offset", as.character(attr(terms(f), "variables")), value = TRUE)
  first <- function(k) fit(reformulate(c("1", head(labels, k), offsets), f[[2]]))
  -diff(sapply(0:length(labels), function(k) deviance_of(first(k))))
}

twice_pinball <- function(m) {
  miss <- d$wait - as.vector(predict(m, d))
  2 * sum(m$weights * miss * (m$tau - (miss < 0)))
}

describe <- function(formula, ...) {
  options <- list(...)
  fit <- fitter(options)
  f <- as.formula(formula)
  m <- fit(f)
  terms <- names(coef(m))
  errors <- function(v) I(unname(sqrt(diag(v))[seq_along(terms)]))
  found <- list(formula = formula, options = options, terms = I(terms), estimates = I(unname(coef(m))))
  if (inherits(m, "rq")) return(c(found, list(
    classical = errors(summary(m, se = "nid", covariance = TRUE)$cov),
    falls = sequential(fit, f, twice_pinball), predictions = head(unname(predict(m, d)))
  )))
  dispersed <- identical(options$family, "tweedie")
  found <- c(found, list(
    classical = errors(vcov(m)),
    falls = sequential(fit, f, if (dispersed) deviance else function(each) -2 * as.numeric(logLik(each))),
    log_likelihood = if (!dispersed) as.numeric(logLik(m)), aic = if (!dispersed) AIC(m),
    last_two = linearHypothesis(m, tail(terms, 2), test = "Chisq", coef. = coef(m),
                                vcov. = vcov(m)[terms, terms])$Chisq[2]
  ))
  if (inherits(m, "survreg")) {
    # The sandwich from each row's weighted influence, as survreg's robust = TRUE gives it.
    influence <- residuals(m, "dfbeta", weighted = TRUE)
    return(c(found, list(
      hc0 = errors(crossprod(influence)), sigma = m$scale,
      clustered = errors(crossprod(rowsum(influence, d$clinic))),
      predictions = head(unname(predict(m, type = "quantile", p = 0.5)))
    )))
  }
  if (is.null(options$weights) || !inherits(m, "polr")) found <- c(found, list(
    hc0 = errors(sandwich(m)), clustered = errors(vcovCL(m, d$clinic, type = "HC0", cadjust = FALSE))
  ))
  if (!inherits(m, "polr")) return(c(found, list(theta = m$theta, predictions = head(unname(fitted(m))))))
  c(found, list(
    thresholds = unname(m$zeta), threshold_errors = unname(sqrt(diag(vcov(m)))[names(m$zeta)]),
    chances = unname(head(fitted(m)))
  ))
}

order <- "poor,fair,good,fine"
models <- list(
  describe("visits ~ age + log(dose) + arm", family = "negbin"),
  describe("visits ~ age + arm + offset(log(days))", family = "negbin", weights = "w"),
  describe("claim ~ age + log(dose) + arm", family = "tweedie", power = 1.5),
  describe("claim ~ age + arm + offset(log(dose))", family = "tweedie", power = 1.2, weights = "w"),
  describe("mark ~ log(age) + dose + arm", family = "ordinal", order = order),
  describe("mark ~ log(age) + arm + offset(log(dose))", family = "ordinal", order = order, weights = "w"),
  describe("Surv(time, died) ~ age + log(dose) + arm", family = "weibull"),
  describe("Surv(time, died) ~ age + arm + offset(log(dose))", family = "weibull", weights = "w"),
  describe("Surv(time, died) ~ age * arm", family = "lognormal"),
  describe("Surv(time, died, type = 'left') ~ age + arm", family = "weibull"),
  describe("Surv(spend, spend > 0, type = 'left') ~ age + dose + arm", family = "gaussian", weights = "w"),
  describe("wait ~ age + log(dose) + arm", quantile = 0.9),
  describe("wait ~ age + dose + arm", quantile = 0.3, weights = "w")
)
deviances <- function(formula, family, kind) {
  m <- glm(as.formula(formula), kind, d, control = tight)
  list(formula = formula, family = family, sequential = anova(m, test = "Chisq")[-1, "Pr(>Chi)"],
       II = Anova(m, test.statistic = "LR")[["Pr(>Chisq)"]])
}
anovas <- list(
  deviances("visits ~ age * arm + dose", "poisson", poisson()),
  deviances("died ~ age * arm + dose", "binomial", binomial()),
  deviances("wait ~ age * arm + dose", "gamma", Gamma())
)
writeLines(toJSON(list(models = models, anovas = anovas), digits = NA, auto_unbox = TRUE, null = "null"), "likelihoods.json")
