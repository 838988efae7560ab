# The sheet, and the file that declares its factors and its text to be factors.
sheet_files <- function(samples, folder) {
  if (is.character(samples)) {
    return(list(samples = samples))
  } else if (!inherits(samples, c("data.frame", "DataFrame"))) {
    refuse("`samples` must be a data frame with a row for each sample, or the path of a sample sheet")
  }
  sheet <- sheet_frame(samples)
  # The command would look for them beside the temporary sheet.
  for (name in names(sheet)[tolower(names(sheet)) %in% c("path", "file")]) {
    paths <- as.character(sheet[[name]])
    sheet[[name]] <- ifelse(file.exists(paths), normalizePath(paths, mustWork = FALSE), paths)
  }
  factors <- Filter(function(column) is.factor(column) || is.character(column), sheet)
  declared <- file.path(folder, "levels.json")
  jsonlite::write_json(lapply(factors, function(column) setdiff(as.character(levels(column)), NA)), declared)
  list(samples = write_text(sheet, file.path(folder, "samples.tsv")), levels = declared)
}

run <- function(x, design, test = NULL, out, ..., samples = NULL, positions = NULL, coverage = NULL,
                assay = NULL) {
  options <- list(design = design, test = test, out = unname(out), ...)
  study <- as_study(x, positions, coverage, assay)
  with_scratch(function(folder) {
    files <- sheet_files(if (is.null(samples)) study$sheet else samples, folder)
    for (name in c("matrix", "coverage")) {
      path <- file.path(folder, paste0(name, ".arrows"))
      files[[name]] <- if (is.list(study[[name]])) write_arrow(study[[name]], path) else study[[name]]
    }
    files$values <- study$values
    execute("run", character(), c(options, files[setdiff(names(files), names(options))]), folder)
  })
  new_result(out)
}
