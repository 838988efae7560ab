needs_command()

test_that("ranges are 1-based and closed, in tables and in questions", {
  result <- open_run(arrays$run)
  bed <- utils::read.delim(file.path(arrays$run, "regions.tsv"))
  found <- regions(result)
  expect_identical(GenomicRanges::start(found), bed$start + 1L)
  expect_identical(GenomicRanges::end(found), bed$end)
  expect_equal(found$q, bed$q)
  all <- sites(result)
  expect_identical(GenomicRanges::start(all), arrays$table$pos)
  expect_identical(GenomicRanges::countOverlaps(found, all), found$n_loci)

  best <- found[1]
  inside <- IRanges::subsetByOverlaps(all, best)
  expect_identical(GenomicRanges::ranges(range(inside)), GenomicRanges::ranges(best))
  expect_identical(sites(result, best)$z, inside$z)
  expect_identical(sites(result, as.character(best), columns = "p")$p, inside$p)
  expect_length(sites(result, GenomicRanges::narrow(best, 2, -2)), best$n_loci - 2)
  expect_length(sites(result, "chr1:1-1"), 0)
  expect_identical(dimnames(draws(result, best)), list(as.character(inside), paste0("draw_", 1:1000)))
  answers <- query(result, found[1:3], delta = 0.1)
  expect_identical(GenomicRanges::ranges(answers), GenomicRanges::ranges(found[1:3]))
  expect_identical(answers$n_loci, found$n_loci[1:3])
  expect_error(query(result, as.data.frame(best)), "0-based or 1-based")

  means <- region_means(result)
  expect_identical(dim(means), c(sum(found$q <= 0.05), 10L))
  wanted <- colMeans(betas_of(arrays)[IRanges::overlapsAny(all, best), ], na.rm = TRUE)
  expect_equal(SummarizedExperiment::assay(means)[1, ], wanted, tolerance = 1e-4)
})

test_that("options, several tests and later calls reach the command", {
  result <- quiet_run(
    arrays$table, ~ group + age, "age", samples = arrays$sheet, contrast = c(back = "normal - tumour"),
    archive = "compact", draws = 1e2, variances = TRUE, overwrite = FALSE
  )
  expect_error(regions(result), "several tests")
  expect_setequal(names(tests(result)), c("age", "back"))
  back <- tests(result)$back
  expect_output(print(back), "regions pass")
  expect_identical(ncol(draws(back, regions(back)[1])), 100L)
  given <- regions(back)[1:2]
  names(given) <- c("=1+1", "5\" $(flank)")
  expect_setequal(regions(call_again(back, regions = given, quiet = TRUE))$name, names(given))
  figure <- plot_run(back, tempfile(fileext = ".pdf"), given[1], quiet = TRUE)
  expect_identical(readChar(figure, 4), "%PDF")
})

test_that("text stays text, and doubts are warnings", {
  table <- arrays$table
  table$chrom <- sub("chr", "0", table$chrom)
  sheet <- arrays$sheet
  sheet$sample <- c("=a", "b \"c\"", "$(touch x); \u00e9", paste0("00", 4:10))
  names(table)[match(arrays$sheet$sample, names(table))] <- sheet$sample
  sheet$batch <- rep_len(1:4, nrow(sheet))
  doubts <- capture_warnings(result <- quiet_run(table, ~ group + batch, samples = sheet))
  expect_match(doubts, "batch is fitted as a slope", all = FALSE)
  expect_setequal(run_warnings(result)$text, doubts)
  expect_identical(colnames(region_means(result)), sheet$sample)
  expect_identical(levels(GenomicRanges::seqnames(sites(result))), c("01", "02"))
  expect_named(run_warnings(open_run(arrays$run)), c("kind", "samples", "text"))
})

test_that("an interrupt stops the command, and the same call finishes the run", {
  skip_on_os("windows")
  out <- tempfile()
  slow <- function(...) run(arrays$table, ~group, "group", out, samples = arrays$sheet, ...)
  interrupt <- function(note) {
    tools::pskill(Sys.getpid(), tools::SIGINT)
    invokeRestart("muffleMessage")
  }
  ending <- tryCatch(withCallingHandlers(slow(), message = interrupt), interrupt = function(own) "stopped")
  expect_identical(ending, "stopped")
  expect_length(list.files(tempdir(), "^methwave-"), 0)
  # A command that still ran would hold the folder's lock.
  expect_tables(slow(quiet = TRUE), arrays)
})

test_that("a missing command or run is explained", {
  before <- Sys.getenv("METHWAVE_BIN")
  on.exit(Sys.setenv(METHWAVE_BIN = before))
  Sys.setenv(METHWAVE_BIN = "no-such-command")
  expect_error(command("demo"), "pip install")
  expect_error(open_run(tempfile()), "no finished run")
})
