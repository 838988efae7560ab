# The little of FlatBuffers that the headers of an Arrow stream need.
#
# An object is its `bytes`, a multiple of eight, and the place `at` which references to it point. It holds
# the objects that it refers to, after itself.

integers <- function(values, size) {
  if (size == 8) {
    return(integers(as.vector(rbind(values, 0)), 4))
  }
  writeBin(as.integer(values), raw(), size = size, endian = "little")
}

padding <- function(size) {
  raw(-size %% 8)
}

# Appends the `children` to `bytes`, and refers to them at the `places`.
flat_object <- function(bytes, at, children = list(), places = numeric()) {
  bytes <- c(bytes, padding(length(bytes)))
  parts <- lapply(children, `[[`, "bytes")
  starts <- cumsum(c(length(bytes), lengths(parts)))[seq_along(parts)]
  bytes[outer(1:4, places, `+`)] <- integers(starts + vapply(children, `[[`, 0, "at") - places, 4)
  list(bytes = c(bytes, unlist(parts)), at = at)
}

# A table whose fields are raw scalars or objects. Each gets eight bytes, and so is aligned.
flat_table <- function(...) {
  fields <- list(...)
  slots <- 8 * seq_along(fields)
  layout <- integers(c(4 + 2 * length(fields), 8 + 8 * length(fields), slots), 2)
  layout <- c(layout, padding(length(layout)))
  cells <- lapply(fields, function(field) if (is.raw(field)) c(field, padding(length(field))) else raw(8))
  is_object <- vapply(fields, is.list, NA)
  bytes <- c(layout, integers(length(layout), 8), unlist(cells))
  flat_object(bytes, length(layout), fields[is_object], length(layout) + slots[is_object])
}

flat_tables <- function(tables) {
  flat_object(c(integers(length(tables), 4), raw(4 * length(tables))), 0, tables, 4 * seq_along(tables))
}

# A vector of structs that are two 64-bit integers.
flat_pairs <- function(firsts, seconds) {
  flat_object(c(raw(4), integers(length(firsts), 4), integers(as.vector(rbind(firsts, seconds)), 8)), 4)
}

flat_string <- function(text) {
  bytes <- charToRaw(enc2utf8(text))
  flat_object(c(integers(length(bytes), 4), bytes, raw(1)), 0)
}

flat_buffer <- function(root) {
  flat_object(raw(4), 0, list(root), 0)$bytes
}
