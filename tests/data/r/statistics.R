# Writes plots.csv (made up) and statistics.json, R's answers for tests/inference.
# Run from this folder: Rscript statistics.R
suppressMessages({
  library(car); library(glmnet); library(jsonlite); library(lmtest); library(sandwich)
  library(splines)
})
options(width = 250, useFancyQuotes = FALSE)

set.seed(11)
n <- 90
plots <- data.frame(
  rain = round(rlnorm(n, 6, 0.4), 1), sun = round(runif(n, 3, 11), 2),
  soil = sample(c("clay", "loam", "sand"), n, TRUE), fed = sample(c("no", "yes"), n, TRUE),
  farm = sample(letters[1:9], n, TRUE), w = round(runif(n, 0.2, 4), 2)
)
plots$heat <- round(2 * plots$sun + rnorm(n, 0, 0.9), 2)
plots$crop <- round(with(plots, exp(
  0.4 * log(rain) + 0.1 * sun + 0.3 * (soil == "loam") + 0.2 * (fed == "yes") + rnorm(n, 0, 0.2)
)), 2)
plots$gappy <- replace(round(rnorm(n), 3), c(4, 40, 41), NA)
plots$w0 <- replace(plots$w, c(2, 7, 50), c(0, 0, NA))
plots$bed <- with(plots, ifelse(soil == "sand", "flat", sample(c("flat", "raised"), n, TRUE)))
write.csv(plots, "plots.csv", row.names = FALSE, quote = FALSE, na = "")

printed <- function(x) capture.output(suppressMessages(print(x)))
maybe <- function(x) tryCatch(suppressWarnings(suppressMessages(x)), error = function(e) NULL)
each_type <- function(f) sapply(c("HC0", "HC1", "HC2", "HC3"), f, simplify = FALSE)

describe <- function(formula, weights = NULL, rows = n, deep = TRUE) {
  d <- plots[seq_len(rows), ]
  m <- eval(bquote(lm(.(as.formula(formula)), d, weights = .(if (!is.null(weights)) as.name(weights)))))
  s <- summary(m)
  text <- printed(s)
  found <- list(
    formula = formula, weights = weights, rows = rows, used = nobs(m),
    text = text[grep("Residuals:", text):(length(text) - 1)],
    terms = I(as.character(names(coef(m)))), estimates = I(coef(m)), std_errors = I(sqrt(diag(vcov(m)))),
    sigma = s$sigma, r_squared = s$r.squared, adj_r_squared = s$adj.r.squared
  )
  if (!deep) return(found)
  e <- weighted.residuals(m)
  x <- model.matrix(m)
  plain <- is.null(weights)
  ordinary <- plain && is.null(m$offset) && attr(terms(m), "intercept") == 1  # bptest ignores offsets.
  with_zeros <- identical(weights, "w0")
  farm <- d[rownames(x), "farm"]
  c(found, list(
    aic = AIC(m), bic = BIC(m),
    lower = I(confint(m, level = 0.9)[, 1]), upper = I(confint(m, level = 0.9)[, 2]),
    standardized = if (plain && is.null(m$offset)) I(coef(m) * apply(x, 2, sd) / sd(m$model[[1]])),
    sequential = as.data.frame(anova(m)), sequential_text = printed(anova(m))[-(1:3)],
    second = maybe(as.data.frame(Anova(m))), second_text = maybe(printed(Anova(m))[-(1:3)]),
    leverage = hatvalues(m), studentized = rstudent(m), cooks = cooks.distance(m),
    press = sum((e / (1 - hatvalues(m)))^2),
    robust = if (!with_zeros) each_type(function(t) I(sqrt(diag(vcovHC(m, type = t))))),
    wald = if (!with_zeros) maybe(linearHypothesis(
      m, diag(ncol(x))[colnames(x) != "(Intercept)", , drop = FALSE], vcov = vcovHC(m))$F[2]),
    clustered = if (!with_zeros) each_type(function(t)
      if (plain || t < "HC2") I(sqrt(diag(vcovCL(m, cluster = farm, type = t))))),
    cluster_p = if (!with_zeros) I(coeftest(m, vcovCL(m, cluster = farm), df = 8)[, 4]),
    vif = if (attr(terms(m), "intercept")) maybe(as.list(as.matrix(vif(m))[, 1])),
    shapiro = unlist(shapiro.test(e)[c("statistic", "p.value")], use.names = FALSE),
    breusch_pagan = if (ordinary)
      unlist(bptest(m)[c("statistic", "p.value")], use.names = FALSE),
    durbin_watson = if (plain && is.null(m$offset) && !anyNA(coef(m))) unlist(dwtest(
      m, alternative = "two.sided", exact = FALSE)[c("statistic", "p.value")], use.names = FALSE),
    curvature = if (ordinary && !anyNA(coef(m)))
      maybe({ capture.output(t <- residualPlots(m, plot = FALSE)); max(abs(t[, 1]), na.rm = TRUE) }),
    outlier = min(outlierTest(m)$bonf.p, 1, na.rm = TRUE)
  ))
}

models <- list(
  describe("crop ~ rain + sun + heat"),
  describe("log(crop) ~ log(rain) + sun * soil + fed"),
  describe("crop ~ rain + soil * fed + gappy", "w"),
  describe("crop ~ sun + soil", "w0"),
  describe("crop ~ 0 + rain + sun"),
  describe("sqrt(crop) ~ poly(rain, 2) + ns(sun, df = 3) + soil"),
  describe("crop ~ sun + heat + I(sun + heat) + rain"),
  describe("crop ~ soil * bed + sun"),
  describe("log(crop) ~ sun + soil + offset(log(rain))"),
  describe("crop ~ rain + sun", rows = 9),
  describe("crop ~ rain + gappy", "w0", rows = 8, deep = FALSE),
  describe("crop ~ rain + sun", rows = 3, deep = FALSE),
  describe("I(crop * 1e+09) ~ I(rain * 1e+12) + sun", deep = FALSE),
  describe("I(crop/1e+07) ~ rain + I(sun/1e+09)", deep = FALSE),
  describe("gappy ~ 1", "w", deep = FALSE),
  describe("crop ~ 0", deep = FALSE)
)

# glmnet divides the ridge part by the response's sd (divisor n); see docs/statistics.md.
x <- model.matrix(~ rain + sun + heat + soil + fed, plots)[, -1]
penalized <- function(lambda, alpha, weights = NULL, free = NULL, standardize = TRUE) {
  w <- if (is.null(weights)) rep(1, n) else plots[[weights]]
  s <- sqrt(weighted.mean((plots$crop - weighted.mean(plots$crop, w))^2, w))
  factors <- 1 - startsWith(colnames(x), if (is.null(free)) "?" else free)
  total <- lambda * (alpha + (1 - alpha) * s)
  g <- glmnet(x, plots$crop, weights = w, alpha = lambda * alpha / total, thresh = 1e-22,
              lambda = total * mean(factors), penalty.factor = factors, standardize = standardize)
  list(lambda = lambda, alpha = alpha, weights = weights, free = free, standardize = standardize,
       estimates = as.numeric(coef(g)))
}
grid <- exp(seq(log(8), log(0.01), length.out = 30))
tuned <- cv.glmnet(x, plots$crop, foldid = match(plots$farm, letters), lambda = grid, thresh = 1e-22)

write_json(list(
  models = models,
  penalized = list(
    penalized(0.9, 1), penalized(0.4, 0), penalized(0.6, 0.3, "w"), penalized(2, 1, free = "soil"),
    penalized(0.5, 0.7, standardize = FALSE)
  ),
  tuned = tuned[c("lambda", "cvm", "cvsd", "lambda.min", "lambda.1se")]
), "statistics.json", auto_unbox = TRUE, digits = I(12), null = "null", na = "null")
