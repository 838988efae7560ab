"""Every kind of table gives the command's own results."""

import methwave
import numpy
import pandas
import polars
import pyarrow
import pytest


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(methwave._matrix, "_BLOCK_CELLS", 1)


def annotated(table, sheet, **layers):
    anndata = pytest.importorskip("anndata")
    var = table[["chrom", "pos"]].rename(index=str)
    obs = sheet.set_index(sheet["sample"].rename(None)).assign(sample="another column")
    matrices = {name: own[sheet["sample"]].to_numpy().T for name, own in layers.items()}
    return anndata.AnnData(table[sheet["sample"]].to_numpy().T, obs, var, layers=matrices)


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.sample(frac=1, random_state=1).astype({"chrom": "category"}),
        lambda table: table.set_index(["chrom", "pos"]).convert_dtypes(),
        lambda table: table.set_index(table.chrom + ":" + table.pos.astype(str)).iloc[:, 2:],
        pyarrow.table,
        polars.from_pandas,
        lambda table: polars.from_pandas(table).cast({"chrom": polars.Categorical}),
    ],
)
def test_tables_of_betas(arrays, run, convert):
    assert arrays.is_same(run(convert(arrays.table), arrays.sheet))


def test_sheets_and_files(arrays, reads, run, monkeypatch):
    assert arrays.is_same(run(arrays.folder / "betas.tsv", arrays.folder / "samples.csv"))
    assert arrays.is_same(run(arrays.table, polars.from_pandas(arrays.sheet)))
    assert arrays.is_same(run(arrays.table, arrays.sheet.set_index("sample").rename_axis(None)))
    monkeypatch.chdir(reads.folder)
    assert reads.is_same(run(samples=reads.sheet))


def test_anndata_in_memory_and_on_disk(arrays, run, tmp_path):
    data = annotated(arrays.table, arrays.sheet)
    assert arrays.is_same(run(data))
    data.write_h5ad(tmp_path / "betas.h5ad")
    assert arrays.is_same(run(pytest.importorskip("anndata").read_h5ad(tmp_path / "betas.h5ad", backed="r")))


def test_counts(reads, run):
    def read(path):
        names = ["chrom", "pos", "end", "percent", "meth", "unmeth"]
        return pandas.read_csv(reads.folder / path, sep="\t", names=names, index_col=[0, 1])

    files = pandas.concat(map(read, reads.sheet.path), axis=1, keys=reads.sheet["sample"]).fillna(0)
    meth, unmeth = (files.xs(name, axis=1, level=1) for name in ["meth", "unmeth"])
    meth, total = meth.reset_index(), (meth + unmeth).reset_index()
    assert reads.is_same(run(meth, reads.sheet, coverage=total))

    data = annotated(meth, reads.sheet, total=total)
    data.X = pytest.importorskip("scipy.sparse").csr_matrix(data.X)
    assert reads.is_same(run(data, coverage="total"))
    with pytest.raises(ValueError, match="sparse"):
        run(data)


def test_the_first_category_is_the_reference_and_its_numbers_are_labels(arrays, run):
    sheet = arrays.sheet.assign(
        group=pandas.Categorical(arrays.sheet.group, ["unused", "tumour", "normal"]),
        stage=pandas.Categorical(numpy.arange(10) % 3 + 1, [3, 1, 2]),
    )
    assert run(arrays.table, sheet).summary["comparison"] == "normal minus tumour"
    assert arrays.is_same(run(arrays.table, sheet, reference={"group": "normal"}))
    staged = run(arrays.table, sheet, design="~ stage + group", test="stage").regions
    assert list(staged.filter(like="mean_")) == ["mean_3", "mean_1", "mean_2"]


def test_the_same_call_resumes_and_one_changed_value_is_noticed(arrays, run, capsys):
    table = pandas.concat([arrays.table, pandas.DataFrame(numpy.zeros((9000, 100)))], axis=1)
    out = run(table, arrays.sheet).folder
    assert arrays.is_same(run(table, arrays.sheet, out=out, quiet=False))
    assert "Reusing the store" in capsys.readouterr().err
    table.loc[4000, "s3"] = 0.123
    with pytest.raises(methwave.MethwaveError, match="have changed"):
        run(table, arrays.sheet, out=out)


def test_probes_with_a_manifest_and_a_list_to_exclude(arrays, run):
    probes = pandas.DataFrame({"probe": [f"cg{number:08}" for number in range(9000)]})
    betas, manifest = arrays.table.iloc[:, 2:].set_index(probes.probe), probes.join(arrays.table.iloc[:, :2])
    sites = run(betas, arrays.sheet, manifest=manifest, exclude=probes[:9]).sites
    assert list(sites.probe) == list(probes.probe[9:]) and list(sites.pos) == list(arrays.table.pos[9:])


def test_part_of_a_sheet_keeps_the_order_of_its_categories(arrays, run):
    stages = pandas.Categorical(numpy.arange(10) % 3 + 1, [3, 2, 1])
    options = {"design": "~ stage", "test": "stage", "keep": {"stage": [1, 2]}, "drop": ["s1"]}
    result = run(arrays.table, arrays.sheet.assign(stage=stages), latent_factors=1, **options)
    assert result.summary["comparison"] == "1 minus 2"
    assert list(result.table("factors")["sample"]) == ["s2", "s4", "s5", "s7", "s8", "s10"]


def test_refusals(arrays, run):
    with pytest.raises(methwave.MethwaveError, match="^samples.tsv: there is no column `grop`"):
        run(arrays.table, arrays.sheet, design="~ grop", test="grop")
    with pytest.raises(methwave.MethwaveError, match="--min-loci"):
        run(arrays.table, arrays.sheet, min_locis=3)
    with pytest.raises(methwave.MethwaveError, match="need `chrom` and `pos`"):
        run(arrays.table.iloc[:, 2:], arrays.sheet)
    with pytest.raises(TypeError, match="ndarray"):
        run(arrays.table.to_numpy(), arrays.sheet)
    with pytest.raises(TypeError, match="`samples`"):
        run(arrays.table)
    with pytest.raises(ValueError, match="no loci"):
        run(arrays.table[:0], arrays.sheet)
