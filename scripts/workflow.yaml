# An example config for scripts/Snakefile. Paths are relative to Snakemake's working directory.
# `methwave simulate --out study --design paired` writes data that fit it.

samples: study/samples.csv
design: "~ group + (1|patient)"
test: [group]
out: results              # gets store/ and run/

# The rest is optional, and shown with its defaults.
contrast: []              # as in ["liver_vs_rest = liver - (lung + skin)/2"]
matrix: null              # instead of a `path` column in the sheet

# More options for each command, one word to an item, as in [--min-coverage, 5].
import_options: []
run_options: []           # --keep, --cell-types and the like; and --fdr and --delta, whose work the fit jobs share
call_options: []

import_shards: 4          # jobs that parse the samples' files
fit_shards: 8             # jobs that share the tiles
threads: 4                # for each job
mem_mb: 4000
runtime: 240              # minutes

overwrite: false          # true lets changed inputs or settings replace the results
methwave: methwave        # the program, as every node finds it
