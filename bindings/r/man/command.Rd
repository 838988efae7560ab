\name{command}
\alias{command}
\alias{executable}
\title{Run any methwave command}
\description{
  \code{executable} finds the command: the file that the variable \env{METHWAVE_BIN} names, or else
  \command{methwave} on the \env{PATH}. \code{command} runs it without a shell. Its notes become messages, its
  doubts warnings of class \code{methwave_warning}, and its refusals errors of class \code{methwave_error}.
}
\usage{
command(name, arguments = character(), ...)
executable()
}
\arguments{
  \item{name}{A subcommand, such as \code{"export"}.}
  \item{arguments}{Its positional arguments, such as a run's folder.}
  \item{...}{Its options: \code{min_loci = 3} is \option{--min-loci 3}. \code{TRUE} is a flag, a vector repeats
    its option, \code{c(group = "normal")} gives \code{group=normal}, and \code{GRanges} or a table become a
    file. \code{quiet = TRUE} leaves out notes and progress.}
}
\value{\code{command} returns the lines that were printed, invisibly, and \code{executable} a path.}
\examples{
if (nzchar(Sys.which("methwave"))) writeLines(command("run", help = TRUE))
}
