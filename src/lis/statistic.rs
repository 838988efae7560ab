//! Which columns of a table give the z-score, and how.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, refuse};
use crate::numeric::distribution::{z_from_ln_p, z_from_t};
use crate::text::row::Row;
use crate::text::table::Table;
use crate::text::{list, quote};

const Z_COLUMNS: [&str; 5] = ["z", "zscore", "z_score", "z.score", "z.value"];
const T_COLUMNS: [&str; 5] = ["t", "tstat", "t_stat", "t.value", "t_value"];
const DF_COLUMNS: [&str; 4] = ["df.total", "df_total", "df", "dof"];
/// DSS's Wald statistic, which is a z-score unless degrees of freedom come with it.
const WALD_COLUMN: &str = "stat";
/// limma's two-sided p-value.
const P_COLUMN: &str = "P.Value";

/// Names for the columns that do not have a usual one.
#[derive(Debug, Clone, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[command(next_help_heading = "Input", about = None, long_about = None)]
pub struct ColumnNames {
    /// The column of contigs [default: chrom, chr, seqnames, …]
    #[arg(long, value_name = "NAME")]
    pub chrom_column: Option<String>,
    /// The column of 1-based positions [default: pos, position, MAPINFO, …]
    #[arg(long, value_name = "NAME")]
    pub pos_column: Option<String>,
    /// The column of z-scores [default: z, or DSS's stat]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["t_column", "df"])]
    pub z_column: Option<String>,
    /// The column of t statistics [default: t]
    #[arg(long, value_name = "NAME")]
    pub t_column: Option<String>,
    /// Their degrees of freedom: a number or a column [default: df.total or df, or else limma's P.Value]
    #[arg(long, value_name = "N|NAME")]
    pub df: Option<String>,
}

/// The way from a row to its z-score. Each variant's first field is the statistic's column.
#[derive(Debug, Clone, Copy)]
pub enum Statistic {
    Z(usize),
    ConstantDf(usize, f64),
    ColumnOfDf(usize, usize),
    ColumnOfP(usize, usize),
}

impl Statistic {
    /// Chooses the columns. Named ones come first, then z, then t, then DSS's `stat`.
    pub fn find(table: &Table, path: &Path, names: &ColumnNames) -> Result<Self> {
        let header = table.header();
        let named = |name: &Option<String>| name.as_deref().map(|name| table.require(&[name])).transpose();
        let wants_t = names.t_column.is_some() || names.df.is_some();
        if let Some(z) = named(&names.z_column)?.or(header.column(&Z_COLUMNS).filter(|_| !wants_t)) {
            return Ok(Self::Z(z));
        }
        let t = named(&names.t_column)?.or(header.column(&T_COLUMNS));
        let fault = |problem: String| Error::at_line(path, header.line, problem);
        let column = t.or(header.column(&[WALD_COLUMN])).ok_or_else(|| {
            let (wanted, found) = (if wants_t { "t or stat" } else { "z, t or stat" }, list(&header.names));
            fault(format!(
                "no column is named {wanted} among {found}; name one with --z-column or --t-column"
            ))
        })?;
        if let Some(df) = names.df.as_deref().and_then(|df| df.parse::<f64>().ok()) {
            if df.is_nan() || df <= 0.0 {
                refuse!("--df must be above 0, but is {df}");
            }
            return Ok(Self::ConstantDf(column, df));
        }
        match (named(&names.df)?.or(header.column(&DF_COLUMNS)), t, header.column(&[P_COLUMN])) {
            (Some(df), _, _) => Ok(Self::ColumnOfDf(column, df)),
            (None, None, _) => Ok(Self::Z(column)),
            (None, Some(_), Some(p)) => Ok(Self::ColumnOfP(column, p)),
            (None, Some(_), None) => {
                Err(fault("t needs its degrees of freedom; add a column df, or give --df".into()))
            }
        }
    }

    /// The same in words, for a table with these column names.
    pub fn describe(self, names: &[String]) -> String {
        let name = |column: usize| quote(&names[column]);
        match self {
            Self::Z(z) => format!("z is column {}", name(z)),
            Self::ConstantDf(t, df) => {
                format!("z comes from column {} with {df} degrees of freedom", name(t))
            }
            Self::ColumnOfDf(t, df) => format!("z comes from columns {} and {}", name(t), name(df)),
            Self::ColumnOfP(t, p) => format!("z comes from column {} with the sign of {}", name(p), name(t)),
        }
    }

    /// A row's z-score, which is finite, or NaN if it is missing.
    pub fn z(self, row: &Row) -> Result<f32> {
        let (Self::Z(column)
        | Self::ConstantDf(column, _)
        | Self::ColumnOfDf(column, _)
        | Self::ColumnOfP(column, _)) = self;
        let value = row.number(column)?;
        let z = match self {
            _ if value.is_nan() => value,
            Self::Z(_) => value,
            Self::ConstantDf(_, df) => z_from_t(value, df),
            Self::ColumnOfDf(_, column) => match row.number(column)? {
                df if df > 0.0 => z_from_t(value, df),
                df if df.is_nan() => df,
                _ => return Err(row.bad_cell(column, "is not above 0, as degrees of freedom must be")),
            },
            Self::ColumnOfP(_, column) => match row.number(column)? {
                // |z| never exceeds |t|, which limits a p-value that was rounded to 0.
                p if (0.0..=1.0).contains(&p) => {
                    z_from_ln_p(libm::log(p.max(f64::MIN_POSITIVE))).min(value.abs()).copysign(value)
                }
                p if p.is_nan() => p,
                _ => return Err(row.bad_cell(column, "is not between 0 and 1, as a p-value must be")),
            },
        };
        Ok((z as f32).clamp(f32::MIN, f32::MAX))
    }
}
