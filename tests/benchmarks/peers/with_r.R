# The same job with readxl, data.table and openxlsx: the same Results columns, and no checks.
suppressMessages(library(data.table))
setDTthreads(0)

paths <- commandArgs(trailingOnly = TRUE)
shape <- 5
rate <- 100
data <- if (endsWith(paths[1], ".csv")) fread(paths[1]) else as.data.table(readxl::read_excel(paths[1]))
data[, row := .I + 1L]
sums <- data[, .(exposure = sum(exposure), actual = sum(count), rows = .N, first_row = first(row)), by = segment]
sums[, `:=`(eta = shape + actual, tau = rate + exposure)]
sums[, `:=`(lower = qgamma(0.025, eta, tau), upper = qgamma(0.975, eta, tau))]
result <- sums[, .(
  segment, exposure, actual,
  observed = actual / exposure,
  prior_estimate = shape / rate,
  credibility = exposure / tau,
  estimate = eta / tau,
  sd = sqrt(eta) / tau,
  lower, upper,
  benchmark = shape / rate,
  relativity = eta / tau / (shape / rate),
  verdict = fcase(lower > shape / rate, "above", upper < shape / rate, "below"),
  median = qgamma(0.5, eta, tau),
  posterior_gamma_shape = eta,
  posterior_gamma_rate = tau,
  prior_proper = "yes",
  posterior_proper = "yes",
  flags = NA_character_,
  convention = "total",
  rows, first_row,
  sum_statistic = actual,
  sum_exposure = exposure,
  prior_source = "setting",
  prior_gamma_shape = shape,
  prior_gamma_rate = rate,
  prior_eta = shape,
  prior_tau = rate,
  posterior_eta = eta,
  posterior_tau = tau,
  log_marginal = dnbinom(actual, shape, rate / tau, log = TRUE)
)]
if (endsWith(paths[2], ".csv")) fwrite(result, paths[2]) else openxlsx::write.xlsx(result, paths[2], sheetName = "Results")
