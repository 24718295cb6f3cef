//! The workflows that come with rutter.

use rutter::chart::Chart;

#[test]
fn each_passes_the_checks_without_a_warning() {
    let files = glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/workflows/**/*.ron")).unwrap();
    let files: Vec<_> = files.map(Result::unwrap).collect();
    assert!(files.len() >= rutter::demo::WORKFLOWS.len());
    for file in files {
        let chart = Chart::from_file(&file).unwrap_or_else(|problems| panic!("{problems}"));
        assert!(chart.warnings().is_empty(), "{}", chart.warnings());
    }
}
