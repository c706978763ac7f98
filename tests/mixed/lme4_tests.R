# Prints one line of JSON for each numbered table and pair of formulas in a folder: see cases.py.
suppressMessages(library(lme4))
arguments <- commandArgs(trailingOnly = TRUE)
numbers <- function(x) paste0("[", paste(sprintf("%.7g", x), collapse = ", "), "]")
texts <- function(x) paste0("[", paste(encodeString(x, quote = '"'), collapse = ", "), "]")
# At its default tolerance, glmer's search for the modes stops early enough to move z by 1%.
control <- glmerControl(optimizer = c("nloptwrap", "bobyqa"), tolPwrss = 1e-12)

for (index in seq_len(as.integer(arguments[2])) - 1) {
  stem <- file.path(arguments[1], index)
  table <- read.csv(paste0(stem, ".csv"))
  table$h <- factor(table$h)
  case <- readLines(paste0(stem, ".txt"))
  options(contrasts = c(paste0("contr.", case[4]), "contr.poly"))
  fits <- lapply(case[1:2], function(formula) {
    if (case[3] == "binomial") glmer(formula, table, binomial, control = control)
    else lmer(formula, table, control = lmerControl(optimizer = "bobyqa"))
  })
  fit <- fits[[1]]
  test <- anova(fit, fits[[2]])
  fixed <- coef(summary(fit))
  cat(sprintf(
    '{"criterion": %.6f, "singular": %s, "chi2": %.6f, "df": %d, "term": %s, "b": %s, "se": %s, "variance": %s}\n',
    -2 * logLik(fit), tolower(isSingular(fit)), test$Chisq[2], test$Df[2], texts(rownames(fixed)),
    numbers(fixed[, 1]), numbers(fixed[, 2]), numbers(as.data.frame(VarCorr(fit))$vcov)
  ))
}
