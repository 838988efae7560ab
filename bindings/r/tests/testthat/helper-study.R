# Simulated studies, each with the run that the command makes of its files. They are made when first used.

needs_command <- function() {
  testthat::skip_if(!nzchar(Sys.getenv("METHWAVE_BIN")) && !nzchar(Sys.which("methwave")), "no command")
}

simulated <- function(data) {
  folder <- tempfile()
  inside <- function(name) file.path(folder, name)
  suppressMessages(
    methwave::command("simulate", out = folder, data = data, loci = 3000, contigs = 2, share = 0.05)
  )
  words <- "run --samples samples.csv --design ~group --test group --out run"
  matrix <- if (data == "betas") "--matrix=betas.tsv"
  processx::run(methwave::executable(), c(strsplit(words, " ")[[1]], matrix), wd = folder)
  table <- if (data == "betas") utils::read.delim(inside("betas.tsv"))
  list(sheet = utils::read.csv(inside("samples.csv")), run = inside("run"), inside = inside, table = table)
}

delayedAssign("arrays", simulated("betas"))
delayedAssign("reads", simulated("counts"))

betas_of <- function(study) as.matrix(study$table[study$sheet$sample])

ranges_of <- function(study) GenomicRanges::GRanges(paste0(study$table$chrom, ":", study$table$pos))

quiet_run <- function(x, design = ~group, test = "group", out = tempfile(), ...) {
  methwave::run(x, design, test, out, quiet = TRUE, ...)
}

expect_tables <- function(result, study, names = c("regions.tsv", "region_means.tsv", "sites.parquet")) {
  checksums <- function(folder) unname(tools::md5sum(file.path(folder, names)))
  testthat::expect_false(anyNA(checksums(study$run)))
  testthat::expect_identical(checksums(result$folder), checksums(study$run))
}
