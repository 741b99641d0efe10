# Makes figures.csv and correlations.csv. Run from this folder: Rscript make.R

figures <- NULL
correlations <- NULL
for (name in c("mtcars", "concrete", "squad")) {
  table <- Filter(is.numeric, read.csv(sprintf("../../../examples/%s.csv", name)))
  for (column in names(table)) {
    x <- table[[column]]
    q <- quantile(x, names = FALSE)
    reach <- 1.5 * IQR(x)
    figures <- rbind(figures, data.frame(
      table = name, column, min = q[1], q1 = q[2], median = q[3], mean = mean(x), q3 = q[4],
      max = q[5], sd = sd(x), skewness = mean((x - mean(x))^3) / mean((x - mean(x))^2)^1.5,
      outliers = sum(x < q[2] - reach | x > q[4] + reach)
    ))
  }
  correlations <- rbind(correlations, data.frame(table = name, r = as.vector(cor(table))))
}
write.csv(figures, "figures.csv", row.names = FALSE, quote = FALSE)
write.csv(correlations, "correlations.csv", row.names = FALSE, quote = FALSE)
