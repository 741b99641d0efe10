# Writes table.csv, and R's model matrix for each line of formulas.txt to matrices.jsonl.
# Run in this folder: LC_ALL=C.UTF-8 Rscript make.R
library(splines)
icuSetCollate(locale = "en_US")
set.seed(7)
n <- 30
table <- data.frame(
  y = round(rlnorm(n, 2), 2), x = round(runif(n, 1, 9), 2), z = round(rnorm(n), 2),
  w = round(rlnorm(n), 2), k = sample(c(2, 10, 4.5), n, TRUE), n = sample(0:3, n, TRUE),
  a = sample(c("low", "mid", "high"), n, TRUE), b = sample(c("no", "yes"), n, TRUE),
  g = sample(c("b", "B", "é", "Z", "a", "_x", "10", "9", "a b", "ab"), n, TRUE),
  gap = replace(round(rnorm(n, 5), 2), c(3, 11), NA),
  some = replace(sample(c("p", "q"), n, TRUE), c(3, 5), c("only", NA)),
  `lot size` = round(runif(n, 50, 90)), `2nd` = round(rnorm(n), 1), check.names = FALSE
)
write.csv(table, "table.csv", row.names = FALSE)
train <- table[1:24, ]

texts <- function(x) paste0("[", paste(encodeString(x, quote = '"'), collapse = ","), "]")
numbers <- function(x) {
  paste0("[", paste(ifelse(is.na(x), "null", sprintf("%.13g", x)), collapse = ","), "]")
}
# One weighted sum for each column keeps the file small; any wrong cell changes it.
digest <- function(m) numbers(colSums(m * sqrt(seq_len(nrow(m)))))

describe <- function(text) {
  fit <- suppressWarnings(lm(as.formula(text), train, y = TRUE))
  x <- model.matrix(fit)
  shape <- delete.response(terms(fit))
  new <- tryCatch(
    suppressWarnings(model.matrix(shape, model.frame(shape, table[25:30, ], xlev = fit$xlevels), fit$contrasts)),
    error = function(e) NULL
  )
  sprintf(
    '{"formula":%s,"labels":%s,"names":%s,"rows":%d,"matrix":%s,"response":%s,"new":%s}',
    encodeString(text, quote = '"'), texts(labels(terms(fit))), texts(as.character(colnames(x))),
    nrow(x), digest(x), digest(cbind(fit$y - if (is.null(fit$offset)) 0 else fit$offset)),
    if (is.null(new)) "null" else digest(new)
  )
}

# Formulas made at random reach combinations of operators that nobody would think to write.
random_side <- function(depth) {
  if (depth == 0 || runif(1) < 0.15) return(sample(c("x", "z", "a", "b", "factor(k)", "poly(w, 2)"), 1))
  left <- random_side(depth - 1)
  right <- random_side(depth - 1)
  joined <- paste(left, sample(c("+", "+", "-", ":", "*", "/", "%in%"), 1), right)
  sample(c(joined, sprintf("(%s)", joined), sprintf("(%s)^2", joined)), 1, prob = c(5, 4, 1))
}
random <- replicate(100, paste("y ~", random_side(3), sample(c("", "", "- 1", "+ 0"), 1)))
# R gives nothing at all for (x - x) * z, where unbend gives z.
random <- Filter(function(text) length(labels(terms(as.formula(text)))) > 0, random)
formulas <- unique(c(readLines("formulas.txt"), trimws(random)))
writeLines(vapply(formulas, describe, ""), "matrices.jsonl")
