//! Input past a limit is refused, by a message that names the limit.

use super::*;

fn nested(depth: usize, inner: &str) -> String {
    format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth))
}

#[test]
fn nesting_stops_at_200_levels() {
    objects(format!("{WIDGET}a: {}", nested(199, "")));
    for yaml in [
        format!("a: {}", nested(200, "")),
        format!("a: {}", nested(10_000, "")),
        format!("a:\n{}b", "- ".repeat(10_000)),
        format!("a: &a {}\nb: {}", nested(150, ""), nested(50, "*a")),
    ] {
        assert_problem(&format!("{WIDGET}{yaml}"), "Error", "limit of 200 levels");
    }
}

#[test]
fn an_alias_bomb_is_refused_before_it_expands() {
    for level in ["[*PREVIOUS, *PREVIOUS]", "{<<: [*PREVIOUS, *PREVIOUS]}"] {
        let line = |n: usize| format!("a{n}: &a{n} {}\n", level.replace("PREVIOUS", &format!("a{}", n - 1)));
        let text = format!("{WIDGET}a0: &a0 {{b: c}}\n{}", (1..90).map(line).collect::<String>());
        assert_problem(&text, "Error", "limit of 100 times");
    }
}

#[test]
fn a_source_stops_at_64_mib_with_or_without_aliases() {
    assert_problem(&" ".repeat(MAX_SOURCE_BYTES + 1), "Error", "limit of 64 MiB");
    let document = format!("---\na: &a {}\nb: [{}]\n", "x".repeat(400_000), "*a,".repeat(90));
    assert_problem(&document.repeat(2), "Error", "with its aliases expanded");
}

#[test]
fn a_flood_of_warnings_is_cut_short_and_hides_no_error() {
    let found = problems(format!("{WIDGET}{}---\nkind: Pod", "a: 1\n".repeat(1001)));
    assert_eq!(found.len(), 202);
    assert!(found[200].starts_with("Error") && found[201].contains("800 more problems"));
}
