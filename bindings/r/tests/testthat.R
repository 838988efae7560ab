library(testthat)

test_check("methwave")
