\name{regions}
\alias{regions}
\alias{sites}
\alias{region_means}
\alias{run_table}
\alias{run_warnings}
\alias{open_run}
\alias{tests}
\alias{summary.methwave_result}
\title{The tables of a finished run}
\description{Ranges are 1-based and closed, as everywhere in Bioconductor.}
\usage{
open_run(folder)
tests(result)
regions(result)
sites(result, where = NULL, columns = NULL)
region_means(result)
run_warnings(result)
run_table(result, name)
\method{summary}{methwave_result}(object, ...)
}
\arguments{
  \item{folder}{The folder of a run of any release, or of one of its tests.}
  \item{result, object}{What \code{\link{run}} or \code{open_run} returns.}
  \item{where}{Only the loci in these \code{GRanges}, or in a place such as \code{"chr1:1001-2000"}.}
  \item{columns}{Only these columns, which saves memory on a whole genome.}
  \item{name}{The name of a text table in the folder, such as \code{"loci"}.}
  \item{...}{Not used.}
}
\value{
  \item{tests}{A named list of results. A run of several tests has tables only in these.}
  \item{regions}{Every candidate as \code{GRanges}, best first. Those that pass have a \code{q} of at most the level.}
  \item{sites}{The tested loci as \code{GRanges}.}
  \item{region_means}{A \code{RangedSummarizedExperiment} of each sample's mean over the regions that pass.}
  \item{run_warnings}{A data frame of \code{kind}, \code{samples} and \code{text}.}
  \item{run_table}{A data frame as the file has it, so a \code{start} is 0-based.}
  \item{summary}{\file{summary.json} as a list.}
}
