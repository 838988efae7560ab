\name{run}
\alias{run}
\title{Find regions whose methylation differs}
\description{
  Passes a study to \code{methwave run}, a block of loci at a time, and returns the finished run.
  The same call resumes an interrupted one.
}
\usage{
run(x, design, test = NULL, out, ..., samples = NULL, positions = NULL,
    coverage = NULL, assay = NULL)
}
\arguments{
  \item{x}{A \code{BSseq}; a \code{SummarizedExperiment}, such as minfi's ratio and methyl sets; methylKit's
    \code{methylBase}; a matrix of loci by samples, in memory or on disk; a data frame or a file with
    \code{chrom}, \code{pos} and a column for each sample; or \code{NULL}, if \code{samples} has a \code{path}
    for each sample or there is a \code{store}.}
  \item{design}{A one-sided formula over the columns of the sheet, with random terms as in lme4.}
  \item{test}{The terms under test, unless there is a \code{contrast}.}
  \item{out}{The folder for the results.}
  \item{...}{Any other option of \code{methwave run}, written as for \code{\link{command}}.}
  \item{samples}{The sample sheet: a data frame with a \code{sample} column or row names, or a file. By default
    it is \code{colData(x)}, or methylKit's \code{treatment}. Text columns are factors, and a factor's first
    level is the reference.}
  \item{positions}{The places of a matrix's rows, as \code{GRanges} or a data frame of \code{chrom} and
    \code{pos}. Without them, the row names must be places such as \code{chr1:100}, or the probes of a
    \code{manifest}.}
  \item{coverage}{Total reads, shaped as \code{x}, which then holds methylated reads; or the name of their assay.}
  \item{assay}{The assay of levels or of methylated reads, where its name leaves a doubt.}
}
\value{A \code{methwave_result}, for \code{\link{regions}} and its kin.}
\examples{
if (nzchar(Sys.which("methwave"))) {
  samples <- data.frame(sample = paste0("s", 1:8), group = gl(2, 4, labels = c("normal", "tumour")))
  betas <- matrix(rbeta(8000, 20, 30), ncol = 8, dimnames = list(NULL, samples$sample))
  betas[101:120, 5:8] <- betas[101:120, 5:8] + 0.3
  positions <- data.frame(chrom = "chr1", pos = 50 * 1:1000)
  run(betas, ~ group, "group", tempfile(), samples = samples, positions = positions)
}
}
