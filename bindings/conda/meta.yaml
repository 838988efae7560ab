# A recipe in Bioconda's style, for the command with the Python package, and for the R package.
# It builds this checkout. For a channel, replace `path` by the `url` and `sha256` of a release's archive.
{% set version = "0.2.0" %}

package:
  name: methwave-packages
  version: {{ version }}

source:
  path: ../..

build:
  number: 0

outputs:
  - name: methwave
    script: build-python.sh
    build:
      skip: true  # [py < 311]
      run_exports:
        - {{ pin_subpackage("methwave", max_pin="x.x") }}
    requirements:
      build:
        - {{ compiler("c") }}
        - {{ stdlib("c") }}
        - {{ compiler("rust") }}
        - cargo-bundle-licenses
      host:
        - python
        - pip
        - maturin >=1.9,<2
      run:
        - python
        - numpy >=1.26
        - pandas >=2.2
        - pyarrow >=18
    test:
      imports:
        - methwave
      commands:
        - methwave demo --quiet
    about:
      summary: Differential DNA methylation across whole genomes, with calibrated error rates
      license: MIT OR Apache-2.0
      license_file:
        - LICENSE-MIT
        - LICENSE-APACHE
        - THIRDPARTY.yml

  - name: r-methwave
    script: build-r.sh
    build:
      noarch: generic
      run_exports:
        - {{ pin_subpackage("r-methwave", max_pin="x.x") }}
    requirements:
      host: &r_packages
        - r-base
        - r-data.table
        - r-jsonlite
        - r-processx
        - bioconductor-summarizedexperiment
        - methwave {{ version }}
      run: *r_packages
    test:
      commands:
        - Rscript -e 'methwave::command("demo", quiet = TRUE); methwave::regions(methwave::open_run("methwave-demo"))'

about:
  summary: Differential DNA methylation across whole genomes, with calibrated error rates
  license: MIT OR Apache-2.0
  license_file:
    - LICENSE-MIT
    - LICENSE-APACHE

extra:
  additional-platforms:
    - linux-aarch64
    - osx-arm64
