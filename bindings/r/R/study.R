# R's objects as a study: the tables `matrix` and `coverage` for write_arrow, a `sheet`, and `values`.

block_cells <- 2^20

# A matrix on disk is read in whole chunks, within bounds.
block_rows <- function(columns, matrix = NULL) {
  chunk <- if (inherits(matrix, "DelayedArray")) DelayedArray::chunkdim(matrix)[1]
  ceiling(min(max(block_cells / columns, chunk), 3 * block_cells / columns))
}

frame_parts <- function(frame, rows) {
  part <- function(column) if (is.numeric(column)) as.double(column[rows]) else as.character(column[rows])
  lapply(unname(frame), part)
}

frame_table <- function(columns) {
  list(
    names = names(columns), rows = length(columns[[1]]), step = block_rows(length(columns)),
    read = function(rows) frame_parts(columns, rows)
  )
}

matrix_block <- function(matrix, rows) {
  block <- as.matrix(matrix[rows, , drop = FALSE])
  if (!is.numeric(block)) {
    refuse("the matrix must hold numbers, but is of type ", typeof(block))
  }
  attributes(block) <- NULL
  as.double(block)
}

# `places` is a list of columns. `block` gives the numbers of some rows.
matrix_table <- function(matrix, places, samples, block = function(rows) matrix_block(matrix, rows)) {
  if (length(places) == 0) {
    refuse("the loci have no places; give `positions`, or row names that are places or a `manifest`'s probes")
  } else if (length(samples) != ncol(matrix)) {
    refuse("the matrix needs the samples' names as its column names")
  } else if (any(lengths(places) != nrow(matrix))) {
    refuse("there are ", length(places[[1]]), " positions for ", nrow(matrix), " rows")
  }
  list(
    names = c(names(places), samples), rows = nrow(matrix), step = block_rows(ncol(matrix), matrix),
    read = function(rows) c(frame_parts(places, rows), list(block(rows)))
  )
}

# Reads are placed with their strand, so that a CpG's two can be pooled.
range_columns <- function(ranges, are_counts) {
  places <- list(chrom = GenomicRanges::seqnames(ranges), pos = GenomicRanges::start(ranges))
  is_minus <- GenomicRanges::strand(ranges) == "-"
  if (are_counts && any(is_minus)) {
    places$pos <- ifelse(as.vector(is_minus), GenomicRanges::end(ranges), places$pos)
    places$strand <- GenomicRanges::strand(ranges)
  }
  places
}

# Levels keep their rows' names as probes. Reads do so only if they have no other place.
place_columns <- function(positions, probes, are_counts) {
  places <- if (inherits(positions, "GenomicRanges")) {
    range_columns(positions, are_counts)
  } else {
    as.list(as.data.frame(positions, optional = TRUE))
  }
  if (is.null(places[["probe"]]) && (!are_counts || is.null(positions))) {
    places$probe <- probes
  }
  places
}

matrix_study <- function(x, positions, coverage, probes = rownames(x), samples = colnames(x)) {
  places <- place_columns(positions, probes, !is.null(coverage))
  study <- list(matrix = matrix_table(x, places, samples))
  if (!is.null(coverage)) {
    agree <- function(own, wanted) is.null(own) || is.null(wanted) || identical(own, wanted)
    names_agree <- agree(rownames(coverage), probes) && agree(colnames(coverage), samples)
    if (!identical(dim(coverage), dim(x)) || !names_agree) {
      refuse("`coverage` must have the rows and columns of the methylated reads, in the same order")
    }
    study$coverage <- matrix_table(coverage, places, samples)
  }
  study
}

# The columns of a data frame or a DataFrame that have one value for each sample.
sheet_frame <- function(samples) {
  columns <- lapply(samples, function(own) if (inherits(own, "Rle")) S4Vectors::decode(own) else own)
  is_plain <- function(column) is.atomic(column) && length(column) == nrow(samples)
  sheet <- list2DF(lapply(Filter(is_plain, columns), c), nrow(samples))
  rownames(sheet) <- if (!is.data.frame(samples) || has_row_names(samples)) rownames(samples)
  sheet
}

# A sheet whose column `sample` has the matrix's names, whatever columns it had.
named_sheet <- function(samples, columns) {
  sheet <- data.frame(sample = samples, columns, row.names = NULL, check.names = FALSE)
  names(sheet) <- make.unique(names(sheet))
  sheet
}

# The assay of levels or of methylated reads, where its name leaves no doubt.
default_assay <- function(x, assays, coverage) {
  others <- setdiff(assays, if (is.character(coverage)) coverage)
  betas <- others[tolower(others) %in% c("beta", "betas")]
  if (length(SummarizedExperiment::assays(x, withDimnames = FALSE)) == 1) {
    1
  } else if (length(others) == 1) {
    others
  } else if (length(betas) == 1 && is.null(coverage)) {
    betas
  } else if ("M" %in% others && (!is.null(coverage) || inherits(x, c("RatioSet", "GenomicRatioSet")))) {
    "M"
  } else {
    refuse("choose `assay`, and for reads `coverage`, among ", toString(assays))
  }
}

assay_reader <- function(x) {
  assays <- SummarizedExperiment::assayNames(x)
  function(name) {
    if (is.character(name) && !name %in% assays) {
      refuse("there is no assay ", name, "; the assays are ", toString(assays))
    }
    SummarizedExperiment::assay(x, name, withDimnames = FALSE)
  }
}

experiment_study <- function(x, positions, coverage, assay) {
  read <- assay_reader(x)
  assays <- SummarizedExperiment::assayNames(x)
  samples <- if (is.null(colnames(x))) paste0("sample", seq_len(ncol(x))) else colnames(x)
  if (is.null(positions) && inherits(SummarizedExperiment::rowRanges(x), "GenomicRanges")) {
    positions <- SummarizedExperiment::rowRanges(x)
  }
  if (is.null(assay) && inherits(x, c("MethylSet", "GenomicMethylSet"))) {
    places <- place_columns(positions, rownames(x), FALSE)
    study <- intensity_study(read("Meth"), read("Unmeth"), places, samples)
  } else {
    coverage <- default_coverage(assays, assay, coverage)
    assay <- if (is.null(assay)) default_assay(x, assays, coverage) else assay
    totals <- if (is.character(coverage)) read(coverage) else coverage
    study <- matrix_study(read(assay), positions, totals, rownames(x), samples)
    study$values <- if (inherits(x, c("RatioSet", "GenomicRatioSet")) && identical(assay, "M")) "m"
  }
  study$sheet <- named_sheet(samples, sheet_frame(SummarizedExperiment::colData(x)))
  study
}

# bsseq calls the methylated reads M and the total Cov.
default_coverage <- function(assays, assay, coverage) {
  is_bsseq <- all(c("M", "Cov") %in% assays) && (is.null(assay) || identical(assay, "M"))
  if (is.null(coverage) && is_bsseq) "Cov" else coverage
}

# minfi's normalised intensities, as the betas that its getBeta() gives.
intensity_study <- function(methylated, unmethylated, places, samples) {
  betas <- function(rows) {
    own <- matrix_block(methylated, rows)
    own / (own + matrix_block(unmethylated, rows))
  }
  list(matrix = matrix_table(methylated, places, samples, betas), values = "beta")
}

# methylKit numbers its columns. With their samples' names, the sheet may be in any order.
united_study <- function(x) {
  samples <- x@sample.ids
  columns <- structure(x@.Data, names = x@names)
  table <- function(prefix) {
    counts <- structure(columns[paste0(prefix, seq_along(samples))], names = samples)
    frame_table(c(list(chrom = columns$chr, pos = columns$start, strand = columns$strand), counts))
  }
  sheet <- named_sheet(samples, list(treatment = factor(x@treatment)))
  list(matrix = table("numCs"), coverage = table("coverage"), sheet = sheet)
}

as_study <- function(x, positions, coverage, assay) {
  unused <- function(...) {
    given <- names(Filter(Negate(is.null), list(...)))
    if (length(given) > 0) refuse("`", given[1], "` does not apply to a ", class(x)[1])
  }
  if (inherits(x, "SummarizedExperiment")) {
    return(experiment_study(x, positions, coverage, assay))
  }
  unused(assay = assay)
  if (inherits(x, "methylBase")) {
    unused(positions = positions, coverage = coverage)
    united_study(x)
  } else if (length(dim(x)) == 2 && !is.data.frame(x)) {
    matrix_study(x, positions, coverage)
  } else {
    unused(positions = positions)
    list(matrix = table_or_path(x), coverage = table_or_path(coverage))
  }
}

table_or_path <- function(x) {
  if (is.data.frame(x)) {
    frame_table(frame_columns(x))
  } else if (is.null(x) || is.character(x)) {
    x
  } else {
    refuse("cannot read a ", class(x)[1], " here; ?methwave::run lists what it takes")
  }
}
