//! The files that editors, merge tools and file synchronisers leave beside a manifest, with its extension.

use std::sync::LazyLock;

use regex::Regex;

static LEFTOVER: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        // Hidden, and named by a program: a lock, a temporary file, or one with a process id.
        r"^\.[#_!~]",
        r"^\.(.*[-._])?(?i:tmp|(temp|swap|bak)[-._])",
        r"^\..*\d{4}",
        // git mergetool, Mercurial, Syncthing and Dropbox.
        r"[._](BACKUP|BASE|LOCAL|REMOTE)[._]\d+\.",
        r"~(base|local|other)\.",
        r"\.sync-conflict-\d",
        r"conflicted copy",
    ];
    Regex::new(&patterns.join("|")).expect("the patterns are constant")
});

pub fn is_leftover(file_name: &str) -> bool {
    LEFTOVER.is_match(file_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_a_person_named_is_none() {
        let leftovers = ".#a.yaml ._a.yaml .tmpX1b.yaml .a.tmp.yaml .!4711!a.yaml .conform.4711.a.yaml a_BASE_4711.yaml \
                         a.REMOTE.12.yml a~other.x1.yaml a.sync-conflict-20260101-120000-ABC.yaml";
        let named =
            "a.yaml .secrets.yaml .template.yaml .local.yaml tmp.yaml base.yaml app_BASE.yaml 20260101-job.yaml";
        assert_eq!(leftovers.split(' ').find(|name| !is_leftover(name)), None);
        assert_eq!(named.split(' ').find(|name| is_leftover(name)), None);
    }
}
