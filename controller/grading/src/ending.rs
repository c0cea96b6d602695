//! Whether a reply that a check failed ends in the expected answer all the same.

/// Words that may follow a number, such as its unit.
const TRAILING_WORDS: usize = 2;

/// With `anywhere`, any place in the last line will do.
pub(crate) fn ends_in(text: &str, answer: &str, anywhere: bool) -> bool {
    // A lone letter keeps its case, so that the article is not option A.
    let words = |text: &str| -> Vec<String> {
        let is_part = |letter: char| letter.is_alphanumeric() || "-.,/".contains(letter);
        let words = text.split(|letter| !is_part(letter)).map(|word| word.trim_end_matches(['.', ',', '-']));
        let fold =
            |word: &str| if word.len() == 1 { word.into() } else { word.to_lowercase().replace(',', "") };
        words.filter(|word| !word.is_empty()).map(fold).collect()
    };
    let (line, answer) = (words(text.trim().lines().last().unwrap_or_default()), words(answer));
    let has_digit =
        |words: &[String]| words.iter().any(|word| word.contains(|letter: char| letter.is_numeric()));
    let may_trail = |rest: &[String]| {
        anywhere
            || rest.is_empty()
            || (has_digit(&answer) && rest.len() <= TRAILING_WORDS && !has_digit(rest))
    };
    !answer.is_empty()
        && (0..line.len()).any(|at| line[at..].strip_prefix(&answer[..]).is_some_and(may_trail))
}

#[cfg(test)]
mod tests {
    use super::ends_in;

    #[test]
    fn only_a_whole_answer_at_the_end_counts() {
        assert!(
            ends_in("Well.\nIt is **paris**.", "Paris", false) && ends_in("So $1,648 in all", "1648", false)
        );
        assert!(ends_in("I would pick B here", "B", true));
        for (right, text) in
            [("6", "It is 1,648"), ("5", "It is -5"), ("3", "3 + 4 = 7"), ("7", "7.5"), ("A", "It is a")]
        {
            assert!(!ends_in(text, right, false), "{text}");
        }
    }
}
