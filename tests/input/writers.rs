//! Writes simulated samples as each caller would.

use rand::prelude::*;
use rand::rngs::ChaCha8Rng;

/// A CpG, with methylated and total reads on the plus and minus strands.
#[derive(Debug, Clone, Copy)]
pub struct Site {
    pub contig: &'static str,
    pub position: u32,
    pub strands: [(u32, u32); 2],
}

/// Samples that each cover most of the same CpGs, on three contigs in lexical order.
pub fn simulate(seed: u64, samples: usize, sites: usize) -> Vec<Vec<Site>> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let (mut study, mut position) = (vec![Vec::new(); samples], 99_990);
    for site in 0..sites {
        position += random.random_range(2..90);
        for sample in &mut study {
            let strands = [(); 2]
                .map(|()| random.random_range(1..40))
                .map(|total| (random.random_range(0..=total), total));
            let contig = ["chr1", "chr10", "chr2"][3 * site / sites];
            sample.extend((site == 0 || random.random_bool(0.9)).then_some(Site {
                contig,
                position,
                strands,
            }));
        }
    }
    study
}

/// What `fixture::loci` should give for a study.
pub fn expected(study: &[Vec<Site>]) -> Vec<String> {
    let mut loci = std::collections::BTreeMap::new();
    for (sample, sites) in study.iter().enumerate() {
        for Site { contig, position, strands: [plus, minus] } in sites {
            let place = (contig[3..].parse::<u32>().unwrap(), position);
            let cells = loci.entry(place).or_insert_with(|| vec![String::from("0/0"); study.len()]);
            cells[sample] = format!("{}/{}", plus.0 + minus.0, plus.1 + minus.1);
        }
    }
    loci.iter()
        .map(|((contig, position), cells)| format!("chr{contig}:{position} {}", cells.join(" ")))
        .collect()
}

/// The end of a file's name, its header, whether it has a row for each strand, and a row. In a row,
/// `{0}`, `{1}` and `{2}` count on from the 0-based position; a space is a tab, and `_` a space.
pub type Writer = (&'static str, &'static str, bool, &'static str);

pub const COVERAGE: Writer = (".cov", "", false, "{c} {1} {1} {%} {m} {u}");

pub const WRITERS: [Writer; 20] = [
    COVERAGE,
    (".bismark.zero.cov", "", false, "{c} {0} {1} {%} {m} {u}"),
    (".merged_CpG_evidence.cov", "", false, "{c} {1} {2} {%} {m} {u}"),
    (".merged.cov", "", false, "{c} {0} {2} {%} {m} {u}"),
    (".report", "", true, "{c} {1} {s} {m} {u} CG CGA"),
    (".zero_based.report", "", true, "{c} {0} {s} {m} {u} CG CGA"),
    (
        ".dackel",
        "track type=\"bedGraph\" description=\"a merged CpG methylation levels\"\n",
        false,
        "{c} {0} {2} {w} {m} {u}",
    ),
    (
        ".methylkit",
        "chrBase\tchr\tbase\tstrand\tcoverage\tfreqC\tfreqT\n",
        true,
        "{c}.{1} {c} {1} {F} {n} _{%} _{T}",
    ),
    (".modkit", "", true, "{c} {0} {1} m {n} {s} {0} {1} 255,0,0 {n} {%} {m} {u} 0 1 0 0 2"),
    (".old-modkit", "", false, "{c} {0} {1} m,CG,0 {n} . {0} {1} 255,0,0 {n}_{%}_{m}_{u}_0_1_0_0_2"),
    (".modbam2bed", "", true, "{c} {0} {1} 5mC 1000 {s} {0} {1} 0,0,0 99 {%} {u} {m} 3"),
    (".encode", "track name=\"E\" visibility=2\n", true, "{c} {0} {1} \"E\" {n} {s} {0} {1} 0,255,0 {n} {w}"),
    (".pb", "##pileup-mode=model\n#chrom\tbegin\tend\n", false, "{c} {0} {1} {%} Total {n} {m} {u} {%}"),
    (
        ".methbat",
        "",
        false,
        "{c} {0} {1} m 0 . {%} Total {n} {m} {u} 0 0 0 0\n{c} {0} {1} m 0 . 0 hap1 1 0 1 0 0 0 0",
    ),
    (".dss", "chr\tpos\tN\tX\n", false, "{c} {1} {n} {m}"),
    (".biscuit", "", false, "{c} {0} {2} {b} {n} C:{b}:{n},G:.:0"),
    (".biscuit-e", "", true, "{c} {0} {1} {C} CG CG AACGT {b} {n}"),
    (".allc", "", true, "{c} {1} {s} CGT {m} {n} 1"),
    (".cgmap", "", true, "{c} {C} {1} CG CG {b} {m} {n}"),
    (".dnmtools", "#DNMTOOLS\n", true, "{c} {0} {s} CpG {b} {n}"),
];

pub fn write(&(_, header, by_strand, row): &Writer, sites: &[Site]) -> String {
    let (mut text, row) = (String::from(header), row.replace(' ', "\t").replace('_', " ") + "\n");
    for &Site { contig, position, strands: [plus, minus] } in sites {
        let calls = if by_strand { vec![plus, minus] } else { vec![(plus.0 + minus.0, plus.1 + minus.1)] };
        for (strand, (methylated, total)) in calls.into_iter().enumerate() {
            let percent = 100.0 * f64::from(methylated) / f64::from(total);
            for (index, piece) in row.split(['{', '}']).enumerate() {
                text += &match piece {
                    _ if index % 2 == 0 => piece.into(),
                    "c" => contig.into(),
                    "m" => methylated.to_string(),
                    "u" => (total - methylated).to_string(),
                    "n" => total.to_string(),
                    "%" => format!("{percent:.2}"),
                    "T" => format!("{:.2}", 100.0 - percent),
                    "w" => format!("{percent:.0}"),
                    "b" => format!("{:.3}", percent / 100.0),
                    "s" => ["+", "-"][strand].into(),
                    "F" => ["F", "R"][strand].into(),
                    "C" => ["C", "G"][strand].into(),
                    offset => (position - 1 + strand as u32 + offset.parse::<u32>().unwrap()).to_string(),
                };
            }
        }
    }
    text
}

/// Each sample's file name and text.
pub fn files(writer: &Writer, study: &[Vec<Site>]) -> Vec<(&'static str, String)> {
    study.iter().map(|sites| (writer.0, write(writer, sites))).collect()
}
