//! The expressions of `rules: if`.

use std::collections::BTreeMap;

pub(crate) type Variables = BTreeMap<String, String>;

/// Whether `text` matches `/pattern/` or `/pattern/i`. `None` if it is not such a pattern.
pub(super) fn matches(pattern: &str, text: &str) -> Option<bool> {
    let (body, flags) = pattern.strip_prefix('/')?.rsplit_once('/')?;
    Some(regex::RegexBuilder::new(body).case_insensitive(flags.contains('i')).build().ok()?.is_match(text))
}

/// `None` if the syntax is wrong.
pub(super) fn evaluate(expression: &str, variables: &Variables) -> Option<bool> {
    let mut parser = Parser { rest: expression, variables, depth: 0 };
    parser.any().filter(|_| parser.rest.trim().is_empty())
}

const MAX_DEPTH: usize = 50;

struct Parser<'a> {
    rest: &'a str,
    variables: &'a Variables,
    depth: usize,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn any(&mut self) -> Option<bool> {
        let mut value = self.all()?;
        while self.eat("||") {
            value |= self.all()?;
        }
        Some(value)
    }

    fn all(&mut self) -> Option<bool> {
        let mut value = self.comparison()?;
        while self.eat("&&") {
            value &= self.comparison()?;
        }
        Some(value)
    }

    fn comparison(&mut self) -> Option<bool> {
        if self.depth < MAX_DEPTH && self.eat("(") {
            self.depth += 1;
            let value = self.any().filter(|_| self.eat(")"));
            self.depth -= 1;
            return value;
        }
        let left = self.operand()?;
        match ["==", "!=", "=~", "!~"].into_iter().find(|operator| self.eat(operator)) {
            None => Some(left.is_some_and(|value| !value.is_empty())),
            Some(operator @ ("==" | "!=")) => Some((left == self.operand()?) == (operator == "==")),
            Some(operator) => Some(matches(&self.operand()??, &left.unwrap_or_default())? == (operator == "=~")),
        }
    }

    /// The inner `None` is null.
    fn operand(&mut self) -> Option<Option<String>> {
        if self.eat("null") {
            return Some(None);
        }
        let text = self.rest.trim_start();
        let word_end = |from: usize| {
            text[from..].find(|c: char| !c.is_ascii_alphanumeric() && c != '_').map_or(text.len(), |n| from + n)
        };
        let (value, end) = match text.chars().next()? {
            '$' => (self.variables.get(&text[1..word_end(1)]).cloned(), word_end(1)),
            quote @ ('"' | '\'') => {
                let close = 1 + text[1..].find(quote)?;
                (Some(text[1..close].into()), close + 1)
            }
            '/' => {
                let (close, _) = text.match_indices('/').skip(1).find(|(at, _)| !text[..*at].ends_with('\\'))?;
                (Some(text[..word_end(close + 1)].into()), word_end(close + 1))
            }
            _ => return None,
        };
        self.rest = &text[end..];
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_compare_match_and_combine() {
        let variables = Variables::from([("A".into(), "fix/x".into()), ("B".into(), "main".into())]);
        let cases = [
            ("$A", Some(true)),
            ("$C", Some(false)),
            ("$C == null && $B != $A", Some(true)),
            (r"$A =~ /^FIX\//i", Some(true)),
            ("$B == 'main' || $C && $C", Some(true)),
            ("($B == \"main\" || $C) && $C", Some(false)),
            ("$A = 'x'", None),
            ("($A", None),
        ];
        for (expression, expected) in cases {
            assert_eq!(evaluate(expression, &variables), expected, "{expression}");
        }
    }
}
