# The models of `sketchcomm behavior`, in lme4. Usage: Rscript lme4_behavior.R TRIALS.csv OUT.csv
suppressMessages(library(lmerTest))
paths <- commandArgs(trailingOnly = TRUE)
start <- proc.time()[["elapsed"]]
trials <- read.csv(paths[1])

z <- function(x, who, population = FALSE) {
  ave(x, who, FUN = function(own) {
    spread <- sd(own) * if (population) sqrt(1 - 1 / length(own)) else 1
    if (spread > 0) (own - mean(own)) / spread else 0 * own
  })
}

game <- subset(trials, group == "communication")
game$bis <- with(game, z(correct, participant, TRUE) - z(rt, participant, TRUE))
tests <- subset(game, repetition %in% range(repetition))
tests$phase <- (tests$repetition > 0) - 0.5
tests$repeated <- (tests$condition == "repeated") - 0.5

series <- subset(trials, condition == "repeated")
score <- with(series, z(correct, participant) - z(log(rt), participant))
first <- ifelse(series$repetition == 0, score, NA)
series$bis <- score - ave(first, series$participant, FUN = function(x) mean(x, na.rm = TRUE))
two <- function(groups) transform(subset(series, group %in% groups), group = factor(group, groups))
viewers <- two(c("yoked", "shuffled"))
partners <- two(c("communication", "yoked"))

t_of <- function(formula, rows) coef(summary(lmer(formula, rows)))[, "t value"]
z_of <- function(formula, rows) coef(summary(lme4::glmer(formula, rows, binomial)))[, "z value"]
statistic <- suppressWarnings(suppressMessages(c(
  t_of(bis ~ phase * repeated + (1 + phase * repeated | participant), tests)[c(2, 4)],
  t_of(bis ~ group * repetition + (1 + repetition | participant), viewers)[4],
  t_of(bis ~ group * repetition + (1 + group * repetition | pair), partners)[4],
  z_of(correct ~ phase * repeated + (1 + phase | participant), tests)[c(2, 4)],
  z_of(correct ~ group * repetition + (1 + repetition | participant), viewers)[4],
  z_of(correct ~ group * repetition + (1 + repetition | pair), partners)[4]
)))

write.csv(data.frame(
  result = c("phase", "phase_by_condition", "yoked_vs_shuffled", "communication_vs_yoked"),
  linear = rep(c(TRUE, FALSE), each = 4),
  statistic = unname(statistic),
  seconds = proc.time()[["elapsed"]] - start
), paths[2], row.names = FALSE)
