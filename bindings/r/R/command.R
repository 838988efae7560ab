# Runs the command, and turns what it reports into messages, warnings and errors.

refuse <- function(...) {
  stop(errorCondition(paste0(...), class = "methwave_error"))
}

executable <- function() {
  name <- Sys.getenv("METHWAVE_BIN")
  # Sys.which() would start a shell.
  folders <- strsplit(Sys.getenv("PATH"), .Platform$path.sep, fixed = TRUE)[[1]]
  own <- if (.Platform$OS.type == "windows") "methwave.exe" else "methwave"
  paths <- path.expand(if (nzchar(name)) name else file.path(folders, own))
  found <- paths[utils::file_test("-f", paths) & utils::file_test("-x", paths)]
  if (length(found) == 0) {
    refuse(
      "the methwave command is not found", if (nzchar(name)) paste0(" at METHWAVE_BIN, ", name), ". ",
      "Install it with `pip install ./bindings/python` or `cargo install --locked --path .` in methwave's ",
      "source, or from a wheel. If it is then not on R's PATH, use Sys.setenv(METHWAVE_BIN = \"its path\")"
    )
  }
  normalizePath(found[1])
}

# Passes `use` a temporary folder for the files of one command.
with_scratch <- function(use) {
  folder <- tempfile("methwave-", tempdir(check = TRUE))
  dir.create(folder)
  on.exit(unlink(folder, recursive = TRUE))
  use(folder)
}

# Returns a function that replaces the line of progress. A log would keep every step of it.
progress_line <- function(is_shown) {
  status <- ""
  function(text) {
    if (is_shown && (nzchar(status) || nzchar(text))) {
      cat("\r", strrep(" ", nchar(status)), "\r", text, sep = "", file = stderr())
    }
    status <<- text
  }
}

relay <- function(event, quiet, show) {
  if (!is.null(event$stage)) {
    return(show(paste0(event$stage, " ", event$percent, "%")))
  }
  show("")
  if (!is.null(event$warning)) {
    warning(warningCondition(event$warning$text, kind = event$warning$kind, class = "methwave_warning"))
  } else if (!quiet) {
    message(event$note)
  }
}

is_event <- function(line) {
  startsWith(line, "{") && endsWith(line, "}")
}

# Shows what a process reports until it ends, and returns the rest, which is its error.
follow <- function(process, quiet) {
  show <- progress_line(!quiet && (interactive() || isatty(stderr())))
  on.exit(show(""))
  error <- character()
  while (process$is_incomplete_error()) {
    process$poll_io(-1)
    for (line in process$read_error_lines()) {
      if (length(error) == 0 && is_event(line)) {
        relay(jsonlite::parse_json(line), quiet, show)
      } else {
        error <- c(error, line)
      }
    }
  }
  process$wait()
  paste(error, collapse = "\n")
}

# Runs a subcommand with `folder` for its files, and returns the file of what it printed.
execute <- function(name, arguments, options, folder) {
  quiet <- isTRUE(options[["quiet"]])
  options[["quiet"]] <- NULL
  words <- c(name, "--json", option_words(options, folder), "--", path.expand(arguments))
  printed <- file.path(folder, "printed.tsv")
  process <- processx::process$new(executable(), words, stdout = printed, stderr = "|", encoding = "UTF-8")
  # An interrupt ends here too. A killed run is resumed by the same call.
  on.exit(process$kill())
  error <- follow(process, quiet)
  if (grepl("unexpected argument '--json'", error, fixed = TRUE)) {
    refuse(executable(), " is older than this package; install release 0.2.0 or later")
  } else if (process$get_exit_status() != 0) {
    error <- gsub(paste0(folder, "/"), "", sub("^error: ", "", sub("\n\nUsage:.*", "", error)), fixed = TRUE)
    refuse(if (nzchar(error)) error else paste("the command ended with status", process$get_exit_status()))
  }
  printed
}

command <- function(name, arguments = character(), ...) {
  with_scratch(function(folder) {
    invisible(readLines(execute(name, arguments, list(...), folder), encoding = "UTF-8"))
  })
}
