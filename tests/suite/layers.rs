//! Dependencies go one way, as the table in docs/architecture.md has them, and the pure modules stay pure.

use std::collections::BTreeMap;

use regex::Regex;

const PURE: [&str; 4] = ["model", "extension", "chart", "machine"];

/// Each source file's module, path and code, without comments and unit tests.
fn sources() -> impl Iterator<Item = (String, String, String)> {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/src/");
    glob::glob(&format!("{root}**/*.rs")).unwrap().map(move |file| {
        let file = file.unwrap();
        let path = file.strip_prefix(root).unwrap();
        let text = std::fs::read_to_string(&file).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests").next().unwrap().lines();
        let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
        let module = path.iter().next().unwrap().to_string_lossy().replace(".rs", "");
        (module, path.display().to_string(), code.join("\n"))
    })
}

#[test]
fn each_module_uses_only_those_above_it_that_its_row_names() {
    let rows = include_str!("../../docs/architecture.md").split("## ").nth(1).unwrap().lines();
    let mut allowed = BTreeMap::<&str, Vec<&str>>::new();
    for row in rows.filter(|row| row.starts_with("| `")) {
        let cells: Vec<_> = row.split('|').collect();
        let [module, uses] =
            [cells[1], cells[2]].map(|cell| Vec::from_iter(cell.split('`').skip(1).step_by(2)));
        assert!(uses.iter().all(|used| allowed.contains_key(used)), "{row}");
        allowed.insert(module[0], uses);
    }
    let used = Regex::new(r"crate::(\{[^}]*\}|\w+)").unwrap();
    for (module, path, code) in
        sources().filter(|(module, ..)| !["lib", "main", "cli", "fuzz"].contains(&&**module))
    {
        for found in used.captures_iter(&code) {
            for name in
                found[1].trim_matches(['{', '}']).split(',').filter_map(|it| it.trim().split("::").next())
            {
                assert!(name == module || allowed[&*module].contains(&name), "{path} uses {name}");
            }
        }
    }
}

#[test]
fn the_pure_modules_have_no_io_clock_randomness_or_async() {
    let impure = r"std::(fs|net|env|process|thread)|std::io::std|Instant|SystemTime|tokio|futures|tracing|\.await\b|async (fn|move)|fastrand::[a-z]|Rng::new|println!";
    let impure = Regex::new(impure).unwrap();
    let pure: Vec<_> = sources().filter(|(module, ..)| PURE.contains(&&**module)).collect();
    assert!(pure.len() > 40);
    for (_, path, code) in pure {
        assert_eq!(impure.find(&code).map(|found| found.as_str()), None, "{path}");
    }
}
