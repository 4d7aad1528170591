//! A text without what its readers on the forge cannot see. An approval covers only what the approver could read.

use std::{collections::BTreeSet, ops::Range, sync::LazyLock};

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use regex::{Captures, Regex};

/// The elements that GitLab removes with all that is in them, and those whose content a browser does not show.
const UNSHOWN: &str = "script style iframe noscript noembed noframes svg math xmp plaintext";
/// These hide nothing unless they are closed, as when a sentence names one.
const UNSHOWN_IF_CLOSED: &str = "template title rp";
/// So that the model can say that a text is cut short.
const CUT: &str = "[The rest is left out, since the forge may not show it.]";
/// The elements that a text keeps, without their attributes.
const SHOWN: &str = "a b i u s p br hr em strong code pre kbd tt samp var sub sup del ins q span div img details \
                     summary blockquote ul ol li dl dt dd table thead tbody tfoot tr th td h1 h2 h3 h4 h5 h6";
/// GitLab hides the `<T>` of `Vec<T>` too. A few such names say nothing, and without them a text would be wrong.
const MOST_NAMES: usize = 3;
const LONGEST_NAME: usize = 16;
/// Of a link's target, which shows only when it is pointed at.
const LONGEST_TARGET: usize = 300;

struct Patterns {
    invisible: Regex,
    html: Regex,
    target: Regex,
    /// A character by its number.
    entity: Regex,
    /// What a diagram's or a formula's source does not draw.
    undrawn: Regex,
    formula: Regex,
    /// GitLab makes a link of it, though its target has spaces.
    spaced_link: Regex,
    /// GitLab's own syntax, after which it may take for text what is code here.
    own_syntax: Regex,
}

#[expect(clippy::unwrap_used, reason = "the patterns are constants")]
static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let elements: String =
        UNSHOWN.split(' ').map(|name| format!(r"|<{name}(?:[\s/>].*?)?(?:</{name}\s*>|\z)")).collect();
    let closed: String = UNSHOWN_IF_CLOSED.split(' ').map(|name| format!(r"|<{name}[\s/>].*?</{name}\s*>")).collect();
    let tag = r#"<(?<end>/?)(?<name>[a-z][^\s/>]*)(?:=\s*"[^"]*(?:"|\z)|=\s*'[^']*(?:'|\z)|[^>])*(?:>|\z)"#;
    let new = |pattern: &str| Regex::new(pattern).unwrap();
    Patterns {
        invisible: new(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Co}\p{Cc}--[\t\n\r]]+"),
        html: new(&format!(
            r"(?is)(?<comment><!--.*?(?:-->|\z))|<!\[CDATA\[.*?(?:\]\]>|\z){elements}{closed}|<(?:[!?]|/[^a-z])[^>]*(?:>|\z)|{tag}"
        )),
        target: new(r#"(?i)\s(?<attribute>href|src)\s*=\s*["']?(?<url>[^\s"'<>]+)["'\s>]"#),
        entity: new(r"&#(?:[xX](?<hex>[0-9a-fA-F]+)|(?<decimal>[0-9]+));?"),
        undrawn: new(r"(?m)%%.*$|^\s*(?:'|accTitle|accDescr).*$|\\[hv]?phantom\s*\{[^}]*\}"),
        formula: new(r"(?s:\$\$.+?\$\$)|\$[^\s$](?:[^$\n]*[^\s$])?\$(?:\D|\z)"),
        spaced_link: new(r"(?<picture>!)?\[(?<text>[^\]\n]+)\]\((?<target>[^)\n]* [^)\n]*)\)"),
        own_syntax: new(r"(?m)^\s*>{3,}\s*$|\A\s*(?:\u{feff}|---|\+\+\+|;;;)|\$`[^`]+`\$"),
    }
});

/// A line that GitLab shows as it is, such as a title.
pub fn line(text: &str) -> String {
    let kept = |found: &Captures| {
        let (run, range) = (&found[0], found.get_match().range());
        // One joiner or selector is part of an emoji, or of a word in Persian or Hindi.
        let follows_a_letter = text[..range.start].chars().next_back().is_some_and(|before| !before.is_ascii());
        let is_needed = follows_a_letter && matches!(run, "\u{200c}" | "\u{200d}" | "\u{fe0f}" | "\u{fe0f}\u{200d}");
        if is_needed { run.to_owned() } else { String::new() }
    };
    PATTERNS.invisible.replace_all(text, kept).into_owned()
}

/// A text with each invisible character written as its number, for a person to judge.
pub fn spelt_out(text: &str) -> String {
    let numbers = |found: &Captures| found[0].chars().map(|c| format!("<U+{:04X}>", u32::from(c))).collect::<String>();
    PATTERNS.invisible.replace_all(text, numbers).into_owned()
}

/// An issue's description, which anyone may have written.
pub fn description(markdown: &str) -> String {
    Reader::new(markdown, false).read()
}

/// A trusted person's comment. It keeps its tags, since a reviewer often writes of code with no backticks.
pub fn comment(markdown: &str) -> String {
    Reader::new(markdown, true).read()
}

struct Reader<'a> {
    text: &'a str,
    keeps_tags: bool,
    /// What takes the place of each hidden part.
    edits: Vec<(Range<usize>, String)>,
    names: BTreeSet<&'a str>,
    /// Where the last piece of HTML ended.
    html_end: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, keeps_tags: bool) -> Self {
        Self { text, keeps_tags, edits: vec![], names: BTreeSet::new(), html_end: 0 }
    }

    fn read(mut self) -> String {
        let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
        let events: Vec<_> = Parser::new_ext(self.text, options).into_offset_iter().collect();
        let is_unsure = PATTERNS.own_syntax.is_match(self.text);
        let footnotes = shown_footnotes(&events);
        // Where the last thing that is shown ends, and the target of each open link.
        let (mut shown_end, mut is_code, mut links) = (0, false, vec![]);
        // The language of the open fence, and where plain text stands.
        let (mut language, mut prose) = ("", vec![]);
        for (event, range) in &events {
            match event {
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => self.html(range.clone(), false),
                Event::Start(Tag::FootnoteDefinition(name)) if !footnotes.contains(&name.to_lowercase()) => {
                    self.hide(range.clone())
                }
                Event::Start(Tag::Image { dest_url, .. }) => {
                    // Its size may follow in braces, and GitLab drops whatever else is in them.
                    let braces =
                        self.text[range.end..].strip_prefix('{').and_then(|rest| rest.lines().next()?.rfind('}'));
                    let end = range.end + braces.map_or(0, |length| length + 2);
                    self.edits.push((range.start..end, format!("![]({})", target(dest_url))));
                }
                Event::Start(Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. }) => links.push(None),
                Event::Start(Tag::Link { dest_url, .. }) => links.push(Some(target(dest_url))),
                Event::End(TagEnd::Link) => match links.pop().flatten() {
                    Some(_) if is_blank(self.text.get(range.start + 1..shown_end).unwrap_or_default()) => {
                        self.hide(range.clone())
                    }
                    Some(target) => self.edits.push((shown_end..range.end, format!("]({target})"))),
                    None => {}
                },
                Event::Start(Tag::CodeBlock(kind)) => {
                    is_code = true;
                    if let CodeBlockKind::Fenced(info) = kind {
                        language =
                            ["mermaid", "plantuml", "math"].into_iter().find(|it| info.starts_with(it)).unwrap_or("");
                        self.fence(range.start);
                    }
                }
                Event::End(TagEnd::CodeBlock) => (language, is_code) = ("", false),
                // A row may have more cells than its table has columns.
                Event::End(TagEnd::TableRow)
                    if self.text.get(shown_end..range.end).is_some_and(|rest| rest.contains(char::is_alphanumeric)) =>
                {
                    self.edits.push((shown_end..range.end, "|\n".into()));
                }
                Event::Text(_) if !is_code => {
                    prose.push(range.clone());
                    self.hide_in_prose(range);
                }
                Event::Text(_) if language == "math" => self.comments_of_formula(range.clone()),
                _ => {}
            }
            if matches!(event, Event::Text(_)) && !language.is_empty() {
                let undrawn = PATTERNS.undrawn.find_iter(&self.text[range.clone()]);
                undrawn.for_each(|found| self.hide(range.start + found.start()..range.start + found.end()));
            }
            if is_unsure && matches!(event, Event::Start(Tag::CodeBlock(_)) | Event::Code(_)) {
                self.html(range.clone(), true);
            }
            if !matches!(event, Event::Start(_)) {
                shown_end = shown_end.max(range.end);
            }
        }
        self.definitions(&events);
        if !self.keeps_tags {
            self.own_markup(&prose);
        }
        self.edits.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
        let (mut result, mut end) = (String::new(), 0);
        for (range, replacement) in &self.edits {
            if range.start >= end {
                result.extend([&self.text[end..range.start], replacement]);
            }
            end = end.max(range.end);
        }
        line(&(result + &self.text[end..]))
    }

    fn hide(&mut self, range: Range<usize>) {
        self.edits.push((range, String::new()));
    }

    /// Formulas and links that the parser takes for plain text, which is in those ranges.
    fn own_markup(&mut self, prose: &[Range<usize>]) {
        let is_prose = |at: usize| prose.get(prose.partition_point(|it| it.end <= at)).is_some_and(|it| it.start <= at);
        let formulas = PATTERNS.formula.find_iter(self.text).filter(|found| is_prose(found.start()));
        formulas.for_each(|found| {
            self.comments_of_formula(found.start()..found.start() + found.as_str().rfind('$').unwrap_or(0))
        });
        for found in PATTERNS.spaced_link.captures_iter(self.text) {
            let range = found.get_match().range();
            if is_prose(range.start) && is_prose(range.end - 1) {
                let shown = if found.name("picture").is_some() { 0 } else { found["text"].len() + 1 };
                self.edits.push((range.start + shown..range.end, if shown > 0 { "]()" } else { "" }.into()));
            }
        }
    }

    fn comments_of_formula(&mut self, range: Range<usize>) {
        let mut start = range.start;
        for line in self.text[range].split_inclusive('\n') {
            let comment = line.match_indices('%').find(|(at, _)| !line[..*at].replace(r"\\", "").ends_with('\\'));
            if let Some((at, _)) = comment {
                self.hide(start + at..start + line.trim_end_matches(['\n', '$']).len());
            }
            start += line.len();
        }
    }

    /// In plain text: a formula's phantoms, and invisible characters that are written by their number.
    fn hide_in_prose(&mut self, range: &Range<usize>) {
        let text = &self.text[range.clone()];
        let is_invisible = |found: &Captures| {
            let number =
                found.name("hex").map_or_else(|| found["decimal"].parse(), |hex| u32::from_str_radix(hex.as_str(), 16));
            number.ok().and_then(char::from_u32).is_some_and(|c| line(&c.to_string()).is_empty())
        };
        let entities = PATTERNS.entity.captures_iter(text).filter(is_invisible).map(|found| found.get_match());
        let phantoms = PATTERNS.undrawn.find_iter(text).filter(|found| found.as_str().starts_with('\\'));
        entities.chain(phantoms).for_each(|found| self.hide(range.start + found.start()..range.start + found.end()));
    }

    /// What starts in that range may go on past it, as a comment that is never closed does.
    fn html(&mut self, range: Range<usize>, only_comments: bool) {
        let mut at = self.html_end.max(range.start);
        while at < range.end
            && let Some(found) =
                PATTERNS.html.captures_at(self.text, at).filter(|it| it.get_match().start() < range.end)
        {
            let whole = found.get_match();
            let is_a_comment = found.name("comment").is_some();
            if !is_a_comment && (only_comments || self.keeps_tags) {
                at = whole.start() + 1;
                continue;
            }
            let kept = found.name("name").map(|name| self.tag(&found["end"], name.as_str(), whole.as_str()));
            let is_cut = whole.end() == self.text.len() && !whole.as_str().ends_with('>');
            let is_empty = || self.text[whole.end()..].split_once("</a").is_some_and(|(text, _)| is_blank(text));
            let kept = match kept {
                _ if is_cut => CUT.into(),
                Some(tag) if tag.starts_with("<a ") && is_empty() => "<a>".into(),
                kept => kept.unwrap_or_default(),
            };
            self.edits.push((whole.range(), kept));
            (at, self.html_end) = (whole.end(), whole.end());
        }
        if !only_comments {
            self.hide_in_prose(&range);
        }
    }

    fn tag(&mut self, end: &str, name: &'a str, whole: &str) -> String {
        if SHOWN.split(' ').any(|shown| shown.eq_ignore_ascii_case(name)) {
            let link =
                PATTERNS.target.captures(whole).filter(|_| ["a", "img"].iter().any(|it| it.eq_ignore_ascii_case(name)));
            let link = link.map(|found| format!(" {}=\"{}\"", &found["attribute"], target(&found["url"])));
            return format!("<{end}{name}{}>", link.unwrap_or_default());
        }
        let is_a_name = whole.len() == name.len() + 2 && name.len() <= LONGEST_NAME;
        if is_a_name && (self.names.len() < MOST_NAMES || self.names.contains(name)) {
            self.names.insert(name);
            return whole.into();
        }
        String::new()
    }

    /// Of a fence's first line, only the language counts, and that is not shown either.
    fn fence(&mut self, start: usize) {
        let first = self.text[start..].lines().next().unwrap_or_default();
        let info = first.trim_start_matches(|c: char| c.is_whitespace() || "`~".contains(c));
        let language = info.split_whitespace().next().filter(|word| word.len() <= LONGEST_NAME + 4).unwrap_or_default();
        self.hide(start + first.len() - info.len() + language.len()..start + first.len());
    }

    /// A link's definition is shown nowhere. The parser lists only the first of each name, so they are found as what no
    /// event covers.
    fn definitions(&mut self, events: &[(Event, Range<usize>)]) {
        let is_a_container = |event: &Event| {
            matches!(
                event,
                Event::Start(Tag::BlockQuote(_) | Tag::List(_) | Tag::Item | Tag::FootnoteDefinition(_))
                    | Event::End(_)
            )
        };
        let covered = events.iter().filter(|(event, _)| !is_a_container(event)).map(|(_, range)| range.clone());
        let mut end = 0;
        for range in covered.chain(std::iter::once(self.text.len()..self.text.len())) {
            let gap = self.text.get(end..range.start).unwrap_or_default();
            let is_a_label = |start: &usize| {
                gap[*start..].starts_with("[^") && gap.trim_end().ends_with("]:") && gap.matches('[').count() == 1
            };
            if let Some(start) = gap.find('[').filter(|start| gap.contains("]:") && !is_a_label(start)) {
                self.hide(end + start..end + gap.trim_end().len());
            }
            end = end.max(range.end);
        }
    }
}

/// Those that are referred to. Of one that is defined twice, nobody can say which is shown.
fn shown_footnotes(events: &[(Event, Range<usize>)]) -> BTreeSet<String> {
    let (mut used, mut defined, mut twice) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for (event, _) in events {
        match event {
            Event::FootnoteReference(name) => _ = used.insert(name.to_lowercase()),
            Event::Start(Tag::FootnoteDefinition(name)) => twice.extend(defined.replace(name.to_lowercase())),
            _ => {}
        }
    }
    &used - &twice
}

fn is_blank(markdown: &str) -> bool {
    line(&PATTERNS.entity.replace_all(markdown, "")).trim().is_empty()
}

/// A link's target, unless it could be a message.
fn target(url: &str) -> &str {
    if url.len() > LONGEST_TARGET || url.contains(char::is_whitespace) { "" } else { url }
}

#[cfg(test)]
mod tests;
