# Prints the seconds of glmmTMB's negative binomial fit to a CSV file of cells, with a random effect for each key.
suppressMessages(library(glmmTMB))
cells <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
effects <- paste0("(1 | ", head(names(cells), -2), ")")
formula <- reformulate(c(effects, "offset(log(exposure))"), "claims")
cat(system.time(glmmTMB(formula, cells, family = nbinom2, se = FALSE))[["elapsed"]], "nan\n")
