needs_command()
experiment <- function(assays, ..., sheet = arrays$sheet) {
  SummarizedExperiment::SummarizedExperiment(assays, colData = sheet, ...)
}

test_that("betas in any object give the command's tables", {
  betas <- betas_of(arrays)
  expect_tables(quiet_run(arrays$table, samples = arrays$sheet), arrays)
  expect_tables(quiet_run(arrays$inside("betas.tsv"), samples = arrays$inside("samples.csv")), arrays)
  expect_tables(quiet_run(betas, samples = arrays$sheet, positions = arrays$table[1:2]), arrays)
  named <- betas
  rownames(named) <- paste0(arrays$table$chrom, ":", arrays$table$pos)
  by_row_names <- data.frame(group = arrays$sheet$group, row.names = arrays$sheet$sample)
  expect_tables(quiet_run(named, samples = by_row_names), arrays)
  both <- experiment(list(CN = betas * 2, Beta = betas), rowRanges = ranges_of(arrays))
  both$sample <- rev(both$sample)
  expect_tables(quiet_run(both), arrays)
})

test_that("a matrix on disk goes across in blocks", {
  skip_if_not_installed("HDF5Array")
  on_disk <- HDF5Array::writeHDF5Array(betas_of(arrays), chunkdim = c(701, 3), with.dimnames = TRUE)
  table <- matrix_study(on_disk, ranges_of(arrays), NULL)$matrix
  table$step <- 701
  expect_tables(quiet_run(write_arrow(table, tempfile()), samples = arrays$sheet), arrays)
  expect_tables(quiet_run(experiment(list(on_disk), rowRanges = ranges_of(arrays))), arrays)
})

test_that("minfi's sets give their betas and probes", {
  # These have the names, parents and assays of minfi's classes.
  loadNamespace("SummarizedExperiment")
  here <- new.env()
  ratios <- methods::setClass("GenomicRatioSet", contains = "RangedSummarizedExperiment", where = here)
  signals <- methods::setClass("MethylSet", contains = "SummarizedExperiment", where = here)
  betas <- betas_of(arrays)
  rownames(betas) <- sprintf("cg%08d", seq_len(nrow(betas)))
  wanted <- sites(open_run(arrays$run))
  from_m <- ratios(experiment(list(M = log2(betas / (1 - betas)), CN = betas), rowRanges = ranges_of(arrays)))
  manifest <- data.frame(probe = rownames(betas), arrays$table[1:2])
  from_signals <- signals(experiment(list(Meth = 900 * betas, Unmeth = 900 * (1 - betas))))
  for (found in list(sites(quiet_run(from_m)), sites(quiet_run(from_signals, manifest = manifest)))) {
    expect_identical(found$probe, rownames(betas))
    expect_identical(GenomicRanges::start(found), arrays$table$pos)
    expect_equal(found$z, wanted$z, tolerance = 1e-4)
  }
  bad <- manifest[1:9, 1, drop = FALSE]
  some <- quiet_run(betas, samples = arrays$sheet, positions = manifest[2:3], exclude = bad)
  expect_identical(sites(some)$probe, rownames(betas)[-(1:9)])
})

test_that("reads in any object give the command's tables", {
  skip_if_not_installed("bsseq")
  sheet <- reads$sheet
  sheet$path <- reads$inside(sheet$path)
  expect_tables(quiet_run(NULL, samples = sheet), reads)
  study <- bsseq::read.bismark(
    sheet$path, colData = data.frame(sheet[-1], row.names = sheet$sample), strandCollapse = FALSE,
    BPPARAM = BiocParallel::SerialParam(), verbose = FALSE
  )
  expect_tables(quiet_run(study), reads)
  counts <- SummarizedExperiment::assays(study)
  ranges <- SummarizedExperiment::rowRanges(study)
  expect_tables(quiet_run(counts$M, samples = sheet, positions = ranges, coverage = counts$Cov), reads)

  # Each CpG's reads, shared between its two strands.
  halves <- lapply(counts[c("M", "Cov")], function(own) own %/% 2)
  minus <- GenomicRanges::shift(ranges, 1)
  GenomicRanges::strand(minus) <- "-"
  stranded <- quiet_run(
    rbind(halves$M, counts$M - halves$M), samples = sheet, positions = c(minus, ranges),
    coverage = rbind(halves$Cov, counts$Cov - halves$Cov)
  )
  expect_tables(stranded, reads)

  slots <- c(sample.ids = "character", treatment = "numeric")
  united <- methods::setClass("methylBase", contains = "data.frame", slots = slots, where = new.env())
  numbered <- function(own, prefix) `colnames<-`(own, paste0(prefix, seq_len(ncol(own))))
  table <- data.frame(
    chr = as.character(GenomicRanges::seqnames(ranges)), start = GenomicRanges::start(ranges), strand = "+",
    numbered(counts$Cov, "coverage"), numbered(counts$M, "numCs"), numbered(counts$Cov - counts$M, "numTs")
  )
  kit <- united(table, sample.ids = sheet$sample, treatment = as.numeric(sheet$group == "tumour"))
  expect_tables(quiet_run(kit, samples = sheet), reads)
  expect_equal(sites(quiet_run(kit, ~treatment, "treatment"))$z, sites(open_run(reads$run))$z)
})

test_that("a factor's first level is the reference, and its numbers are labels", {
  sheet <- arrays$sheet
  sheet$group <- factor(sheet$group, c("unused", "tumour", "normal"))
  sheet$stage <- factor(rep_len(1:3, nrow(sheet)), c(3, 1, 2))
  comparison <- function(...) summary(quiet_run(arrays$table, samples = sheet, ...))$comparison
  expect_identical(comparison(), "normal minus tumour")
  expect_identical(comparison(reference = c(group = "normal")), "tumour minus normal")
  staged <- regions(quiet_run(arrays$table, ~ stage + group, "stage", samples = sheet))
  expect_identical(grep("^mean", names(S4Vectors::mcols(staged)), value = TRUE), paste0("mean_", c(3, 1, 2)))
})

test_that("a matrix serves as a panel of cell types", {
  betas <- betas_of(arrays)
  rownames(betas) <- sprintf("cg%08d", seq_len(nrow(betas)))
  panel <- cbind(first = betas[1:300, 1], second = 1 - betas[1:300, 1])
  result <- suppressWarnings(quiet_run(
    betas, samples = arrays$sheet, positions = ranges_of(arrays), cell_types = panel, drop = c("s2", "s9")
  ))
  fractions <- run_table(result, "cell_types")
  expect_identical(fractions$sample, setdiff(arrays$sheet$sample, c("s2", "s9")))
  expect_equal(fractions$first[1], 1, tolerance = 0.01)
})

test_that("the same call resumes, and one changed value is noticed", {
  many <- cbind(arrays$table, matrix(0, nrow(arrays$table), 100))
  out <- quiet_run(many, samples = arrays$sheet)$folder
  notes <- capture_messages(run(many, ~group, "group", out, samples = arrays$sheet))
  expect_match(notes, "Reusing the store", all = FALSE)
  many[1500, "s3"] <- 0.123
  expect_error(quiet_run(many, out = out, samples = arrays$sheet), "have changed", class = "methwave_error")
})

test_that("what cannot be read for certain is refused", {
  betas <- betas_of(arrays)
  refused <- function(message, x, ...) {
    expect_error(quiet_run(x, samples = arrays$sheet, ...), message, class = "methwave_error")
  }
  refused("no places", betas)
  refused("5 positions for 3000 rows", betas, positions = ranges_of(arrays)[1:5])
  refused("column names", unname(betas), positions = ranges_of(arrays))
  refused("same order", betas, positions = ranges_of(arrays), coverage = betas[, 10:1])
  refused("choose `assay`", experiment(list(a = betas, b = betas), rowRanges = ranges_of(arrays)))
  refused("cannot read a list", list(1))
  refused("no loci", arrays$table[0, ])
  refused("^samples.tsv: there is no column `grop`", arrays$table, design = ~grop, test = "grop")
  refused("--min-loci", arrays$table, min_locis = 3)
})
