//! Sample sheets as spreadsheets save them.

use methwave::Result;
use methwave::input::Sheet;

use crate::fixture::{Study, assert_refused, in_repository};

pub const CLEAN: &str = "sample,group,age\n1,tumour,61.5\nB,normal,7\nC,normal,40\n";

fn read(content: impl AsRef<[u8]>) -> Result<Sheet> {
    Sheet::read(&Study::empty().write("sheet", content))
}

#[test]
fn ways_of_saving_a_sheet_give_the_clean_result() {
    let texts = [
        CLEAN.into(),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t").replace("group", "Group"),
        CLEAN.replace(',', "  "),
        CLEAN.replace(',', " ,\u{a0}").replace('\n', "\r"),
        CLEAN.replace('\n', ",,\r\n,,,,\r\n\r\n"),
        CLEAN.replace("age", "age,notes").replace("61.5", "61.5,\"redo, see\nthe log\""),
        format!("\u{feff}Cohort 1; March\n\n{CLEAN}# the end\n"),
        CLEAN.replace("sample", "ID"),
        CLEAN.replace("sample", "name").replace("age", "age,tube").replace("61.5", "61.5,sample"),
        CLEAN.replace("sample", "\"\""),
        CLEAN.replace("sample,", ""),
        CLEAN.replace("\n1", "\n1,1").replace('B', "2,B").replace('C', "3,C"),
        CLEAN
            .replace("age", "age,note")
            .replace("5\n", "5,\"a\tb\"\n")
            .replace("7\n", "7,\"c\td\"\n")
            .replace("40", "40,"),
        format!("[Header],,\nSample,blood,\n[Data],,\n{}", CLEAN.replace("sample", "Sample_Name")),
    ];
    let workbook = std::fs::read(in_repository("tests/input/sheet.xlsx")).unwrap();
    for content in texts.map(String::into_bytes).into_iter().chain([workbook]) {
        let sheet = read(&content).unwrap();
        assert_eq!(sheet.samples(), ["1", "B", "C"], "{}", String::from_utf8_lossy(&content));
        assert_eq!(sheet.levels("group").unwrap(), ["tumour", "normal", "normal"]);
        assert_eq!(sheet.numbers("group").unwrap(), None);
        assert_eq!(sheet.numbers("age").unwrap(), Some(vec![61.5, 7.0, 40.0]));
    }
}

#[test]
fn only_a_column_that_is_asked_for_is_refused() {
    let text = b"sample,x,x,age,dose,sex,city,cells,ok\r\n\r\na,1,1,NA,1,F,K\xf6ln,\"1,200\",1\r\n\
        b,1,1,3,2,f,Bonn,950,2\r\nc,1,1,4,3o,M,Bonn,800,3\r\n";
    let sheet = read(text).unwrap();
    assert_eq!(sheet.numbers("OK").unwrap(), Some(vec![1.0, 2.0, 3.0]));
    assert_refused(sheet.column("x"), &["2 columns"]);
    assert_refused(sheet.column("weight"), &["`weight`", "`dose`"]);
    assert_refused(sheet.numbers("age"), &["line 3", "`a`", "`age`", "missing"]);
    assert_refused(sheet.levels("age"), &["line 3", "missing"]);
    assert_refused(sheet.numbers("dose"), &["line 5", "`c`", "`3o`"]);
    assert_refused(sheet.levels("sex"), &["line 4", "`f`", "`F`"]);
    assert_refused(sheet.levels("city"), &["line 3", "UTF-8"]);
    assert_refused(sheet.numbers("cells"), &["line 3", "thousands"]);
}

#[test]
fn rows_that_do_not_fit_the_header_are_refused() {
    for (text, words) in [
        ("sample\tgroup\na\twild\tnew\nb\tmutant\told\n", &["line 2", "3 fields", "header has 2"][..]),
        ("sample,group,sex\na,wild,F\nb,F\nc,wild,M\n", &["line 3", "2 fields"]),
        ("sample,group\na,x\na,y\n", &["line 3", "also on line 2"]),
        ("sample,group\na,x\n,y\n", &["line 3", "no sample name"]),
        ("mouse,group\na,x\n", &["line 1", "`sample`", "`mouse`"]),
        ("\"\",group\n1,x\n2,y\n", &["line 1", "`sample`"]),
        ("sample,group,notes\na,x,\"redo\nb,y,\n", &["line 2", "quote"]),
        ("sample,group\n", &["no samples"]),
        ("", &["empty"]),
    ] {
        assert_refused(read(text), words);
    }
}
