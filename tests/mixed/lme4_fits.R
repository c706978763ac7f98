# Prints one line of JSON for each numbered table and formula in a folder: see cases.py.
suppressMessages(library(lmerTest))
arguments <- commandArgs(trailingOnly = TRUE)
numbers <- function(x) paste0("[", paste(sprintf("%.9g", x), collapse = ", "), "]")
texts <- function(x) paste0("[", paste(encodeString(x, quote = '"'), collapse = ", "), "]")
control <- lmerControl(optimizer = Sys.getenv("OPTIMIZER", "bobyqa"))

for (index in seq_len(as.integer(arguments[2])) - 1) {
  stem <- file.path(arguments[1], index)
  table <- read.csv(paste0(stem, ".csv"), check.names = FALSE)
  table$h <- factor(table$h)
  formula <- as.formula(readLines(paste0(stem, ".txt")))
  fit <- try(lmer(formula, table, control = control), silent = TRUE)
  if (inherits(fit, "try-error")) {
    cat("null\n")
    next
  }
  fixed <- coef(summary(fit))
  cat(sprintf(
    '{"reml": %.6f, "singular": %s, "n": %d, "term": %s, "b": %s, "t": %s, "df": %s, "variance": %s}\n',
    REMLcrit(fit), tolower(isSingular(fit)), nobs(fit), texts(rownames(fixed)),
    numbers(fixed[, "Estimate"]), numbers(fixed[, "t value"]), numbers(fixed[, "df"]),
    numbers(as.data.frame(VarCorr(fit))$vcov)
  ))
}
