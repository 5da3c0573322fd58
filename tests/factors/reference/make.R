# Simulates small portfolios, fits them with glmmTMB and lme4, and stores the data and the figures.
#
#     cd tests/factors/reference && Rscript make.R
#
# The stored figures are from glmmTMB 1.1.5 and lme4 1.1-31.
suppressMessages({library(glmmTMB); library(lme4)})
set.seed(2027)

cells <- expand.grid(a = paste0("a", 1:8), b = paste0("b", 1:5), c = paste0("c", 1:4))
cells <- cells[-sample(nrow(cells), 25), ]
n <- nrow(cells)
cells$cell <- factor(seq_len(n))
cells$x <- round(runif(n, 20, 70))
eta <- rnorm(8, 0, 0.4)[cells$a] + rnorm(5, 0, 0.3)[cells$b] + rnorm(4, 0, 0.5)[cells$c] +
  rnorm(40, 0, 0.25)[interaction(cells$a, cells$b)] + (cells$x - 45) / 60
own <- rnorm(n, 0, 0.3)
cells$exposure <- ceiling(rgamma(n, 2, 1 / 40))
cells$poisson <- rpois(n, cells$exposure * 0.15 * exp(eta + own))
cells$binomial <- rbinom(n, cells$exposure, plogis(-1.5 + eta + own))
cells$gamma <- round(rgamma(n, 2 * cells$exposure, 2 / (1000 * exp(eta + own))), 2)
cells$normal <- round(rnorm(n, cells$exposure * (50 + eta + own), 3 * sqrt(cells$exposure)), 3)

fit <- function(formula, family, ...) glmmTMB(formula, cells, family = family, REML = TRUE, ...)
main <- "(1 | a) + (1 | b) + (1 | c)"
with_terms <- function(start, terms = main) as.formula(paste(start, "+", terms))
counts <- "poisson ~ offset(log(exposure))"
trials <- "cbind(binomial, exposure - binomial) ~ 1"
models <- list(
  poisson = fit(with_terms(counts), nbinom2),
  interaction = fit(with_terms(counts, paste(main, "+ (1 | a:b) + x")), nbinom2),
  binomial = fit(with_terms(trials), betabinomial),
  # With a gamma prior on their rate, amounts of shape 2 have the likelihood of this model. Its effects are negated.
  gamma = fit(with_terms("I(2 * exposure) ~ offset(log(gamma))"), nbinom2),
  normal = fit(with_terms("I(normal / exposure) ~ (1 | cell)"), gaussian, dispformula = ~ 0 + offset(log(9 / exposure))),
  binomial_case_mix = fit(with_terms(trials), binomial),
  normal_case_mix = lmer(with_terms("I(normal / exposure) ~ 1"), cells, weights = exposure)
)

rows <- function(model, figure, term, level, value) data.frame(model, figure, term, level, value = signif(value, 8))
figures <- do.call(rbind, lapply(names(models), function(name) {
  model <- models[[name]]
  part <- function(found) if (inherits(model, "glmmTMB")) found$cond else found
  effects <- part(ranef(model))
  slopes <- part(fixef(model))
  rbind(
    do.call(rbind, lapply(setdiff(names(effects), "cell"), function(term) {
      rows(name, "effect", term, rownames(effects[[term]]), effects[[term]][, 1])
    })),
    rows(name, "variance", names(effects), "", sapply(part(VarCorr(model)), c)),
    rows(name, "fixed", names(slopes), "", slopes),
    if (name != "normal") rows(name, "sigma", "", "", sigma(model))
  )
}))
write.csv(cells[names(cells) != "cell"], "cells.csv", row.names = FALSE, quote = FALSE)
write.csv(figures, "figures.csv", row.names = FALSE, quote = FALSE)
