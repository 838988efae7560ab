# Named arguments as the command's options, of which only those that take intervals are known here by name.

interval_options <- c("regions", "islands", "features", "include", "exclude")

as_text <- function(value) {
  if (inherits(value, "formula")) {
    deparse1(value, width.cutoff = 500L)
  } else if (is.numeric(value)) {
    vapply(value, format, "", scientific = FALSE, digits = 15, decimal.mark = ".")
  } else {
    # No shell expands a path's tilde. A formula's has no slash after it.
    text <- as.character(value)
    ifelse(grepl("^~/", text), path.expand(text), text)
  }
}

# The file that stands for ranges or a table, or NULL for any other value.
option_file <- function(name, value, folder) {
  path <- file.path(folder, paste0(make.names(name), ".tsv"))
  if (inherits(value, "GRanges")) {
    write_bed(value, path)
  } else if (length(dim(value)) == 2) {
    if (name %in% interval_options && ncol(value) > 1) {
      refuse("a table's starts could be 0-based or 1-based; give `", name, "` as GRanges or as a BED file")
    }
    write_text(as.data.frame(value, optional = TRUE), path)
  }
}

# TRUE is a flag, a vector repeats its option, its names give NAME=VALUE, and ranges or a table become a file.
option_words <- function(options, folder) {
  if (length(options) > 0 && (is.null(names(options)) || !all(nzchar(names(options))))) {
    refuse("every further argument needs the name of an option, such as min_loci = 3")
  }
  words <- function(name, value) {
    flag <- paste0("--", gsub("[._]", "-", name))
    file <- option_file(name, value, folder)
    if (!is.null(file)) {
      paste0(flag, "=", file)
    } else if (isTRUE(value)) {
      flag
    } else if (inherits(value, "formula")) {
      paste0(flag, "=", as_text(value))
    } else if (length(value) > 0 && !isFALSE(value)) {
      texts <- vapply(as.list(value), function(own) paste(as_text(own), collapse = ","), "")
      keys <- if (is.null(names(value))) "" else sub("(.)$", "\\1=", names(value))
      paste0(flag, "=", keys, texts)
    }
  }
  unlist(Map(words, names(options), options), use.names = FALSE)
}
