# Splits public tables at random, and writes each to a folder with the predictions of a GLM and of glmmTMB.
suppressMessages(library(glmmTMB))
set.seed(1)
folder <- commandArgs(TRUE)[1]
public <- function(name, package) get(data(list = name, package = package))

compare <- function(name, family, keys, total, exposure, learnt) {
  rows <- data.frame(lapply(keys, factor), cell = interaction(keys, drop = TRUE), total, exposure, learnt)
  known <- rows[learnt, ]
  response <- switch(family, poisson = "total ~ offset(log(exposure))", "total ~ 1")
  link <- switch(family, poisson = poisson(), binomial = binomial(), gamma = Gamma("log"), normal = gaussian())
  with_terms <- function(terms) as.formula(paste(c(response, terms), collapse = " + "))
  one <- transform(rows, exposure = 1)
  mixed <- glmmTMB(with_terms(paste0("(1 | ", c(names(keys), "cell"), ")")), known, family = link, se = FALSE)
  rows$glmmTMB <- predict(mixed, one, type = "response", allow.new.levels = TRUE)
  # A GLM cannot price a level that it has not seen, so such a factor is left out of it.
  seen <- names(keys)[sapply(names(keys), function(key) all(rows[[key]] %in% known[[key]]))]
  rows$GLM <- predict(glm(with_terms(seen), link, known), one, type = "response")
  write.csv(rows[names(rows) != "cell"], file.path(folder, paste0(name, ",", family, ".csv")), row.names = FALSE)
}
by_row <- function(name, family, keys, total, share) compare(name, family, keys, total, 1, runif(length(total)) < share)
thinned <- function(name, keys, count, exposure, share) {
  kept <- rbinom(length(count), count, share)
  learnt <- rep(c(TRUE, FALSE), each = length(count))
  compare(name, "poisson", rbind(keys, keys), c(kept, count - kept), c(share * exposure, (1 - share) * exposure), learnt)
}

with(public("Insurance", "MASS"), thinned("Motor claims (MASS Insurance)", data.frame(District, Group, Age), Claims, Holders, 0.2))
with(subset(public("ships", "MASS"), service > 0), thinned("Ship damage (MASS ships)", data.frame(type, year, built = period), incidents, service, 0.3))
with(public("DoctorVisits", "AER"), by_row("Doctor visits (AER DoctorVisits)", "poisson", data.frame(gender, age, illness, private), visits, 0.3))
with(public("Contraception", "mlmRev"), by_row("Contraception (mlmRev)", "binomial", data.frame(district, livch, urban), 1 * (use == "Y"), 0.5))
with(public("HealthInsurance", "AER"), by_row("Health cover (AER HealthInsurance)", "binomial", data.frame(region, education, married, selfemp, band = age %/% 10), 1 * (insurance == "yes"), 0.3))
with(public("CPS1988", "AER"), by_row("Wages (AER CPS1988)", "gamma", data.frame(region, education, parttime, band = experience %/% 5), wage, 0.1))
with(public("Chem97", "mlmRev"), by_row("Exam scores (mlmRev Chem97)", "normal", data.frame(lea, gender, band = round(gcsescore * 2)), score, 0.1))
