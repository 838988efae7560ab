# Small tables as text, to and from the command.

# Their cells may look like numbers.
text_columns <- c("chrom", "probe", "probes", "name", "gene", "genes", "sample", "set")

# R's automatic row names are numbers.
has_row_names <- function(frame) {
  is.character(attr(frame, "row.names"))
}

# The columns of a data frame as a list, after its row names.
frame_columns <- function(frame) {
  columns <- as.list(frame)
  if (any(lengths(columns) != nrow(frame))) {
    refuse("a column of the data frame is itself a table; give each sample a column, as cbind() does")
  }
  if (has_row_names(frame)) c(list(rownames(frame)), columns) else columns
}

write_text <- function(frame, path) {
  as_utf8 <- function(column) if (is.numeric(column)) column else enc2utf8(as.character(column))
  columns <- lapply(frame_columns(frame), as_utf8)
  names(columns) <- enc2utf8(names(columns))
  data.table::fwrite(columns, path, sep = "\t", dec = ".", na = "NA", scipen = 15, nThread = 1)
  path
}

write_bed <- function(ranges, path) {
  bed <- data.frame(
    chrom = as.character(GenomicRanges::seqnames(ranges)),
    start = GenomicRanges::start(ranges) - 1L,
    end = GenomicRanges::end(ranges)
  )
  bed$name <- if (is.null(names(ranges))) S4Vectors::mcols(ranges)[["name"]] else names(ranges)
  write_text(bed, path)
}

# Undoes the mark before text that a spreadsheet would run, and the doubling of quotes, which fread keeps.
restore_text <- function(text) {
  marked <- which(startsWith(text, "'") | grepl("\"", text, fixed = TRUE))
  text[marked] <- gsub("\"\"", "\"", sub("^'(\\s*[-=+@\"])", "\\1", text[marked]), fixed = TRUE)
  text
}

read_text <- function(path) {
  texts <- intersect(strsplit(readLines(path, 1, encoding = "UTF-8"), "\t", fixed = TRUE)[[1]], text_columns)
  frame <- data.table::fread(
    file = path, sep = "\t", dec = ".", header = TRUE, colClasses = list(character = texts),
    na.strings = "NA", integer64 = "double", encoding = "UTF-8", data.table = FALSE, showProgress = FALSE
  )
  frame[texts] <- lapply(frame[texts], restore_text)
  # A column without a value would be logical.
  is_empty <- vapply(frame, function(column) is.logical(column) && all(is.na(column)), NA)
  frame[is_empty] <- lapply(frame[is_empty], as.double)
  names(frame) <- restore_text(names(frame))
  frame
}

# A table of BED's intervals, or of 1-based positions, as ranges.
as_ranges <- function(frame) {
  is_bed <- identical(names(frame)[2], "start")
  ranges <- GenomicRanges::GRanges(frame[[1]], IRanges::IRanges(frame[[2]] + is_bed, frame[[2 + is_bed]]))
  S4Vectors::mcols(ranges) <- S4Vectors::DataFrame(frame[-seq_len(2 + is_bed)], check.names = FALSE)
  ranges
}
