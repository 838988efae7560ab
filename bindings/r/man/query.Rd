\name{query}
\alias{query}
\alias{draws}
\alias{call_again}
\alias{enrich}
\alias{plot_run}
\title{New questions for a finished run}
\description{These run the commands \code{query}, \code{draws}, \code{call}, \code{enrich} and \code{plot}.}
\usage{
query(result, regions, ...)
draws(result, region)
call_again(result, ...)
enrich(result, ...)
plot_run(result, out, region = NULL, ...)
}
\arguments{
  \item{result}{What \code{\link{run}} or \code{\link{open_run}} returns.}
  \item{regions}{\code{GRanges}, or a BED file.}
  \item{region}{One range, or a place such as \code{"chr1:1001-2000"}.}
  \item{out}{The figure's file: PDF, SVG or PNG.}
  \item{...}{The command's options, such as \code{delta = 0.1}, \code{sets = "go.gmt"} or \code{rank = 1}.}
}
\value{
  \item{query}{The regions as \code{GRanges}, with the posterior of their mean difference.}
  \item{draws}{A matrix of the effect, with a row for each locus and a column for each posterior draw.}
  \item{call_again}{The result, whose tables it has replaced.}
  \item{enrich}{A data frame with a row for each set.}
  \item{plot_run}{\code{out}.}
}
