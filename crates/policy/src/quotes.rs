//! Keeping code out of a comment whose readers may not read the repository.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

const LEFT_OUT: &str = "*(code left out)*";
const WHY: &str = "I have left out code, since not everyone who can read this issue can read the repository.";
/// A name or a path is no quotation.
const LONGEST_NAME: usize = 60;
/// A shorter line may be the same as one of the repository's by chance.
const TELLING_LENGTH: usize = 24;

/// The lines of `text` that would be quotations if the repository had them.
pub fn lines_to_look_up(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .map(|line| line.trim_start_matches(['>', ' ', '\t']).trim())
        .filter(|line| line.len() >= TELLING_LENGTH)
}

/// `text` without its blocks of code, its code spans that are more than a name, and the `quoted` lines.
pub fn without_code(text: &str, quoted: &[&str]) -> String {
    let is_code = |(event, range): (Event, Range<usize>)| match event {
        Event::Start(Tag::CodeBlock(_)) => Some(range),
        // An order to the bot is none of the repository's.
        Event::Code(code) if !code.starts_with('@') && (code.len() > LONGEST_NAME || code.contains(' ')) => Some(range),
        _ => None,
    };
    let mut kept = text.to_owned();
    for range in Parser::new(text).into_offset_iter().filter_map(is_code).collect::<Vec<_>>().into_iter().rev() {
        let end = if text[..range.end].ends_with('\n') { "\n" } else { "" };
        kept.replace_range(range, &format!("{LEFT_OUT}{end}"));
    }
    let kept = quoted.iter().fold(kept, |kept, line| kept.replace(line, LEFT_OUT));
    if kept == text { kept } else { format!("{}\n\n{WHY}", kept.trim_end()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_prose_stay_and_code_goes_however_it_is_marked() {
        let plain = "`total` in `src/price.sh` adds it up. Write `@bot fix it`.";
        assert_eq!(without_code(plain, &[]), plain);

        let line = "total = total * (1 + vat / 100)";
        let text = format!("It does `a * b` here:\n\n```sh\nsecret()\n```\n\n    indented()\n\n<pre>\n{line}\n</pre>");
        assert!(lines_to_look_up(&text).any(|it| it == line));
        let kept = without_code(&text, &[line]);
        assert!(kept.starts_with("It does *(code left out)* here:") && kept.ends_with(WHY), "{kept}");
        assert!(!["secret", "indented", "vat"].iter().any(|word| kept.contains(word)), "{kept}");
    }
}
