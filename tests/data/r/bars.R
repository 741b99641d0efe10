# Writes pupils.csv (made up) and bars.json: the answers of lmerTest and of AER's ivreg.
# Run from this folder: Rscript bars.R
suppressMessages({
  library(jsonlite); library(lmerTest); library(AER); library(sandwich)
})
options(width = 250, useFancyQuotes = FALSE)

set.seed(26)
n <- 400
school <- sample(16, n, TRUE, prob = seq(1, 3, length.out = 16))
room <- sample(3, n, TRUE)
marker <- sample(9, n, TRUE)
d <- data.frame(
  school = sprintf("s%02d", school), room = c("a", "b", "c")[room], marker = 100 + marker,
  hours = round(runif(n, 0, 10), 1), track = sample(c("arts", "math", "trade"), n, TRUE),
  size = round(rnorm(16, 500, 100))[school], w = sample(1:4, n, TRUE), table = sample(12, n, TRUE),
  near = round(rnorm(n), 2), grant = round(rnorm(n), 2), lottery = sample(c("p", "q", "r"), n, TRUE)
)
level <- rnorm(16, 0, 4)
d$score <- round(
  50 + level[school] + (1 + level / 12 + rnorm(16, 0, 0.4))[school] * d$hours + d$size / 100 +
    rnorm(48, 0, 2)[3 * school - 3 + room] + rnorm(9, 0, 2)[marker] +
    (1.5 + rnorm(16, 0, 2.5)[school]) * (d$track == "math") + rnorm(n, 0, 3), 2
)
d$even <- round(d$score - ave(resid(lm(score ~ hours + school, d)), d$table), 2)
talent <- rnorm(n)
shift <- level[school]
d$tutor <- round(with(d, 3 + near + grant / 2 + (lottery == "q") + talent + shift / 4), 2)
d$books <- round(with(d, grant - (lottery == "r") + talent / 2 + rnorm(n)), 2)
d$pay <- round(with(d, 20 + 2 * tutor + books + hours / 2 + shift + 2 * talent +
  rnorm(n, 0, 1 + hours / 4)), 2)
write.csv(d, "pupils.csv", row.names = FALSE, quote = FALSE)

tight <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-12, maxfun = 1e5))
tests <- function(table) I(unname(as.matrix(table[, c("NumDF", "DenDF", "F value")])))

mixed <- function(formula, weights = NULL) {
  given <- if (is.null(weights)) NULL else d[[weights]]
  m <- suppressMessages(lmer(as.formula(formula, environment()), d, weights = given, control = tight))
  table <- coef(summary(m))
  spreads <- as.data.frame(VarCorr(m))
  levels <- as.data.frame(ranef(m, condVar = TRUE))
  list(
    formula = formula, weights = weights, terms = I(rownames(table)), table = unname(table),
    spreads = spreads[, c("grp", "var1", "var2", "sdcor")], levels = levels,
    log_likelihood = as.numeric(logLik(m)), aic = AIC(m), bic = BIC(m),
    full = as.numeric(logLik(refitML(m))), fitted = unname(head(fitted(m), 20)),
    leverage = unname(head(hatvalues(m), 20)), singular = isSingular(m),
    sequential = if (nrow(table) > 1) tests(anova(m, type = 1)),
    second = if (nrow(table) > 1) tests(anova(m, type = 2)),
    printed = capture.output(print(summary(m)))
  )
}

instrumented <- function(formula, as_ivreg, weights = NULL) {
  d$given <- if (is.null(weights)) rep(1, n) else d[[weights]]
  m <- if (is.null(weights)) ivreg(as.formula(as_ivreg), data = d) else
    ivreg(as.formula(as_ivreg), data = d, weights = given)
  terms <- grep("^school", names(coef(m)), value = TRUE, invert = TRUE)
  kinds <- list(
    classical = vcov, hc0 = function(m) vcovHC(m, type = "HC0"),
    hc1 = function(m) vcovHC(m, type = "HC1"), hc2 = function(m) vcovHC(m, type = "HC2"),
    hc3 = function(m) vcovHC(m, type = "HC3"),
    hac = function(m) NeweyWest(m, lag = 3, prewhite = FALSE, adjust = TRUE),
    cluster = function(m) vcovCL(m, cluster = d$table, type = "HC1")
  )
  diagnostics <- function(kind) unname(summary(m, vcov. = kind, diagnostics = TRUE)$diagnostics)
  s <- summary(m, diagnostics = TRUE)
  list(
    formula = formula, weights = weights, terms = I(terms), estimates = I(unname(coef(m)[terms])),
    errors = lapply(kinds, function(kind) I(unname(sqrt(diag(kind(m)))[terms]))),
    diagnostics = list(classical = unname(s$diagnostics), hc1 = diagnostics(kinds$hc1)),
    sigma = s$sigma, r_squared = s$r.squared, wald = s$waldtest[1]
  )
}

answers <- list(
  mixed = list(
    mixed("score ~ 1 + (1 | school)"),
    mixed("score ~ hours + size + (hours | school)"),
    mixed("score ~ hours * track + (hours || school)"),
    mixed("score ~ hours + track + (1 | school/room)", "w"),
    mixed("score ~ hours + (1 | school) + (1 | marker)"),
    mixed("score ~ hours + track + (hours | school) + (1 | school:room) + (1 | marker)"),
    mixed("log(score) ~ 0 + track + offset(hours / 50) + (0 + hours | school) + (1 | marker)"),
    mixed("score ~ hours + track + (I(track == 'math') + hours | school)"),
    mixed("even ~ hours + (1 | school) + (1 | table)"),
    mixed("score ~ hours + near + (near | marker)")
  ),
  instrumented = list(
    instrumented("pay ~ 1 | tutor ~ near", "pay ~ tutor | near"),
    instrumented(
      "pay ~ hours + track | tutor ~ near + lottery",
      "pay ~ hours + track + tutor | hours + track + near + lottery"
    ),
    instrumented(
      "log(pay) ~ hours | tutor + books ~ near * grant + lottery",
      "log(pay) ~ hours + tutor + books | hours + near * grant + lottery"
    ),
    instrumented(
      "pay ~ 0 + hours | tutor ~ near + grant", "pay ~ 0 + hours + tutor | 0 + hours + near + grant"
    ),
    instrumented(
      "pay ~ hours | tutor ~ near + grant", "pay ~ hours + tutor | hours + near + grant", "w"
    ),
    instrumented(
      "pay ~ hours | school | tutor ~ near + grant",
      "pay ~ hours + tutor + school | hours + near + grant + school"
    )
  )
)
write_json(answers, "bars.json", auto_unbox = TRUE, digits = I(10), null = "null", na = "null")
