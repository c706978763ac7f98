# Usage: Rscript lme4_logistic.R TABLE.csv FORMULA OUT.csv
suppressMessages(library(lme4))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1])
seconds <- system.time(fit <- glmer(arguments[2], rows, binomial))[["elapsed"]]
z <- coef(summary(fit))[, "z value"]
write.csv(data.frame(z, deviance = -2 * c(logLik(fit)), seconds), arguments[3])
