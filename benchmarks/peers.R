# Calls the R peers for harness.py. An array's file holds its rank, its shape, then its values.
arguments <- commandArgs(TRUE)
take <- function(name) {
  path <- paste0(name, ".in")
  raw <- readBin(path, "double", file.size(path) / 8)
  array(raw[-seq_len(raw[1] + 1)], raw[seq_len(raw[1]) + 1])
}
give <- function(name, value) {
  value <- as.array(value)
  writeBin(as.double(c(length(dim(value)), dim(value), value)), paste0(name, ".out"))
}
timed <- function(name, job) {
  give(paste0(name, "_seconds"), system.time(result <- job)[["elapsed"]])
  result
}

if (arguments[1] == "bic") {
  suppressMessages(library(mclust))
  X <- take("X")
  table <- timed("mclust", mclustBIC(X, G = 1:9, verbose = FALSE))
  give("bic", -table[, ])
}

if (arguments[1] == "noise") {
  suppressMessages(library(mclust))
  X <- take("X")
  z <- take("membership")
  density <- 1 / prod(apply(X, 2, function(column) diff(range(column))))
  steps <- function(n) {
    suppressWarnings(meVVV(X, z, Vinv = density, control = emControl(tol = 0, itmax = n)))
  }
  invisible(timed("short", steps(2)))
  invisible(timed("long", steps(22)))
}

if (arguments[1] == "gibbs") {
  library(bayesm)
  X <- take("X")
  k <- as.integer(arguments[2])
  sweeps <- as.integer(arguments[3])
  prior <- list(
    ncomp = k, Mubar = t(take("mean")), A = matrix(0.01), nu = take("dof")[1], V = take("scale"),
    a = rep(take("concentration")[1], k)
  )
  settings <- list(R = sweeps, keep = max(1, sweeps %/% 4000), nprint = 0)
  set.seed(1)
  fit <- timed("bayesm", rnmixGibbs(list(y = X), prior, settings))$nmix
  give("weights", unclass(fit$probdraw))
  each <- function(part) sapply(fit$compdraw, function(draw) sapply(draw, part), simplify = "array")
  give("means", each(function(one) one$mu))
  give("roots", each(function(one) c(one$rooti)))
}

if (arguments[1] == "relabel") {
  library(label.switching)
  chances <- take("chances")
  labels <- take("labels")
  parameters <- take("parameters")
  pivot <- as.integer(arguments[2])
  give("stephens", timed("stephens", stephens(chances))$permutations)
  give("ecr", timed("ecr", ecr(labels[pivot, ], labels, dim(chances)[3]))$permutations)
  give("pivot", timed("pivot", pra(parameters, parameters[pivot, , ]))$permutations)
}
