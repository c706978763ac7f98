# Times lme4's refit on each column of a file of responses, and prints the seconds and each t.
suppressMessages(library(lme4))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1])
responses <- matrix(readBin(arguments[2], "double", file.size(arguments[2]) / 8), nrow(rows))
model <- suppressMessages(lmer(as.formula(arguments[3]), rows))

linear_t <- function(fit) coef(summary(fit))[2, "t value"]
start <- Sys.time()
refits <- apply(responses, 2, function(y) suppressMessages(refit(model, y)), simplify = FALSE)
cat(difftime(Sys.time(), start, units = "secs"), sapply(refits, linear_t), "\n")
