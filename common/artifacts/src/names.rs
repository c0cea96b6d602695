//! What a file's name says.

use regex::Regex;
use std::sync::LazyLock;

/// Whether a name from outside stays inside the folder that it is joined to.
pub(crate) fn is_inside(name: &str) -> bool {
    !name.contains(|c: char| c.is_control() || c == '\\')
        && name.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

pub(crate) fn base_name(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(_, base)| base)
}

pub(crate) fn has_extension(name: &str, extension: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, found)| found.eq_ignore_ascii_case(extension))
}

/// All the parts of the split file that `name` belongs to, in order; just `name` if it is whole.
pub(crate) fn shard_names(name: &str) -> Vec<String> {
    static SHARD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(.*)-[0-9]{5}-of-(0[0-9]{4})(\.[A-Za-z]+)$").expect("a valid pattern")
    });
    let Some((_, [stem, count, extension])) = SHARD.captures(name).map(|found| found.extract()) else {
        return vec![name.to_owned()];
    };
    match count.parse() {
        Ok(count @ 1..) => (1..=count).map(|number| shard_name(stem, number, count, extension)).collect(),
        _ => vec![name.to_owned()],
    }
}

pub(crate) fn shard_name(stem: &str, number: usize, count: usize, extension: &str) -> String {
    format!("{stem}-{number:05}-of-{count:05}{extension}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_leave_their_folder_are_refused() {
        assert!(is_inside("Q4_K_M/a..b.gguf"));
        for name in ["", "/etc/a", "../a", "a/../../b", "a//b", "./a", "a\\b", "a\nb"] {
            assert!(!is_inside(name), "{name:?}");
        }
    }

    #[test]
    fn any_shard_names_them_all() {
        assert_eq!(
            shard_names("q/m-00002-of-00002.gguf"),
            ["q/m-00001-of-00002.gguf", "q/m-00002-of-00002.gguf"]
        );
        assert_eq!(shard_names("m-00001-of-00000.gguf"), ["m-00001-of-00000.gguf"]);
        assert_eq!(shard_names("m.gguf"), ["m.gguf"]);
    }
}
