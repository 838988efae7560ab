# A finished run: its tables, and new questions for it.

new_result <- function(folder) {
  structure(list(folder = normalizePath(folder, mustWork = FALSE)), class = "methwave_result")
}

folder_of <- function(result) {
  if (!inherits(result, "methwave_result")) {
    refuse("`result` must come from methwave::run() or methwave::open_run()")
  }
  result$folder
}

summary.methwave_result <- function(object, ...) {
  path <- file.path(folder_of(object), "summary.json")
  if (!file.exists(path)) {
    refuse(object$folder, " holds no finished run; if one was interrupted, the same call resumes it")
  }
  jsonlite::read_json(path, simplifyVector = TRUE)
}

open_run <- function(folder) {
  result <- new_result(folder)
  if (!any(c("test", "tests") %in% names(summary(result)))) {
    refuse(folder, " is not the folder of a run")
  }
  result
}

tests <- function(result) {
  own <- summary.methwave_result(result)
  if (is.null(own[["tests"]])) {
    return(structure(list(result), names = own[["test"]]))
  }
  structure(lapply(file.path(result$folder, own$tests$test), new_result), names = own$tests$test)
}

test_summary <- function(result) {
  own <- summary.methwave_result(result)
  if (!is.null(own[["tests"]])) {
    refuse("the run has several tests; choose one of tests(result): ", toString(own$tests$test))
  }
  own
}

print.methwave_result <- function(x, ...) {
  cat("A methwave run in ", x$folder, "\n", sep = "")
  for (own in if (file.exists(file.path(x$folder, "summary.json"))) lapply(tests(x), summary)) {
    cat(own$test, " (", own$comparison, "): ", own$calls$regions, " regions pass\n", sep = "")
  }
  invisible(x)
}

run_table <- function(result, name) {
  test_summary(result)
  path <- file.path(result$folder, paste0(name, ".tsv"))
  if (!file.exists(path)) {
    refuse(result$folder, " has no table ", name, "; call_again() adds those that an old run lacks")
  }
  read_text(path)
}

run_warnings <- function(result) {
  found <- test_summary(result)[["warnings"]]
  if (length(found) > 0) found else list2DF(list(kind = character(), samples = list(), text = character()))
}

regions <- function(result) {
  as_ranges(run_table(result, "regions"))
}

region_means <- function(result) {
  means <- as.matrix(run_table(result, "region_means")[-(1:3)])
  storage.mode(means) <- "double"
  ranges <- regions(result)[seq_len(nrow(means))]
  SummarizedExperiment::SummarizedExperiment(list(mean = means), rowRanges = ranges)
}

ask <- function(result, name, options) {
  with_scratch(function(folder) read_text(execute(name, folder_of(result), c(options, quiet = TRUE), folder)))
}

place <- function(region) {
  if (!inherits(region, "GRanges")) {
    return(region)
  } else if (length(region) != 1) {
    refuse("`region` must be one range, but has ", length(region))
  }
  paste0(GenomicRanges::seqnames(region), ":", GenomicRanges::start(region), "-", GenomicRanges::end(region))
}

sites <- function(result, where = NULL, columns = NULL) {
  options <- list(columns = if (!is.null(columns)) union(c("chrom", "pos"), columns))
  if (inherits(where, "GRanges")) {
    options$regions <- GenomicRanges::reduce(where, ignore.strand = TRUE)
  } else {
    options$region <- where
  }
  as_ranges(ask(result, "sites", options))
}

query <- function(result, regions, ...) {
  as_ranges(ask(result, "query", list(regions = regions, ...)))
}

draws <- function(result, region) {
  table <- ask(result, "draws", list(region = place(region)))
  values <- as.matrix(table[-(1:2)])
  rownames(values) <- paste(table$chrom, table$pos, sep = ":")
  values
}

call_again <- function(result, ...) {
  command("call", folder_of(result), ...)
  invisible(result)
}

enrich <- function(result, ...) {
  command("enrich", folder_of(result), ...)
  run_table(result, "enrichment")
}

plot_run <- function(result, out, region = NULL, ...) {
  command("plot", folder_of(result), out = out, region = place(region), ...)
  invisible(out)
}
