# Writes columns of text and doubles as an Arrow IPC stream. R keeps a matrix as Arrow does, so this costs
# little more than a copy, and users need not install the arrow package. The numbers of types and fields
# are those of Arrow's Message.fbs and Schema.fbs.

arrow_message <- function(type, header, body_size) {
  version_5 <- integers(4, 2)
  message <- flat_buffer(flat_table(version_5, as.raw(type), header, integers(body_size, 8)))
  c(integers(c(-1, length(message)), 4), message)
}

arrow_schema <- function(names, is_text) {
  text <- list(as.raw(5), flat_table())
  double <- list(as.raw(3), flat_table(integers(2, 2)))
  field <- function(name, is_text) {
    do.call(flat_table, c(list(flat_string(name), as.raw(1)), if (is_text) text else double))
  }
  little_endian <- integers(0, 2)
  arrow_message(1, flat_table(little_endian, flat_tables(unname(Map(field, names, is_text)))), 0)
}

# A part's `data`, as vectors to be written, and the `sizes` of its buffers. No cell is null: NA is a NaN,
# or empty text.
arrow_buffers <- function(part, rows) {
  if (!is.character(part)) {
    return(list(data = list(part), sizes = rep(c(0, 8 * rows), length(part) / rows)))
  }
  part[is.na(part)] <- ""
  runs <- rle(enc2utf8(part))
  ends <- integers(c(0L, cumsum(rep.int(nchar(runs$values, "bytes"), runs$lengths))), 4)
  text <- charToRaw(paste(strrep(runs$values, runs$lengths), collapse = ""))
  data <- list(ends, padding(length(ends)), text, padding(length(text)))
  list(data = data, sizes = c(0, length(ends), length(text)))
}

# Writes a record batch of these parts, and returns its size.
write_batch <- function(parts, rows, columns, connection) {
  buffers <- lapply(parts, arrow_buffers, rows)
  sizes <- unlist(lapply(buffers, `[[`, "sizes"))
  ends <- cumsum(sizes + -sizes %% 8)
  batch <- flat_table(
    integers(rows, 8), flat_pairs(rep(rows, columns), 0), flat_pairs(c(0, ends[-length(ends)]), sizes)
  )
  header <- arrow_message(3, batch, ends[length(ends)])
  for (vector in c(list(header), unlist(lapply(buffers, `[[`, "data"), recursive = FALSE))) {
    writeBin(vector, connection, endian = "little")
  }
  length(header) + ends[length(ends)]
}

# Writes a table, of which `read` gives some rows as a list of parts: a column of text, or one or more
# columns of doubles without attributes.
write_arrow <- function(table, path) {
  if (table$rows == 0) {
    refuse("the data have no loci")
  }
  connection <- file(path, "wb")
  size <- tryCatch(write_messages(table, connection), finally = close(connection))
  # R only warns of a full disk.
  if (file.size(path) != size) {
    refuse("cannot write the data to ", dirname(path), "; free some space, or start R with another TMPDIR")
  }
  # The command knows a file without a time by its content, and so resumes from the next call's copy.
  Sys.setFileTime(path, .POSIXct(0))
  path
}

write_messages <- function(table, connection) {
  is_text <- lapply(table$read(1), function(part) rep(is.character(part), length(part)))
  schema <- arrow_schema(table$names, unlist(is_text))
  writeBin(schema, connection)
  size <- length(schema)
  uncollected <- 0
  for (first in seq(1, table$rows, by = table$step)) {
    rows <- first:min(first + table$step - 1, table$rows)
    written <- write_batch(table$read(rows), length(rows), length(table$names), connection)
    size <- size + written
    # R lets garbage grow with the data that it holds.
    uncollected <- uncollected + written
    if (uncollected > 2^26) {
      gc(full = FALSE)
      uncollected <- 0
    }
  }
  size
}
