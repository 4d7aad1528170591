//! Reads what a comment tells the bot to do.
//!
//! A missed approval costs one reply that says how to approve; a false one spends the owner's quota. So an approval
//! must match a short list of plain forms, and everything else that looks like one is doubtful.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::Run;

/// What a comment that mentions the bot says to it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Instruction {
    Approve,
    /// It holds a word of approval, but not as a plain instruction.
    Doubtful,
    /// It says in so many words that the issue is not approved.
    Withdraw,
    Stop,
    Retry,
    /// It may go on with a hint.
    Continue,
    Answer {
        option: String,
        response: String,
        gate: Option<GateName>,
    },
    /// Anything else.
    Remark,
}

impl Instruction {
    /// Whether it is for Pinard to obey, and no agent's to read. `run` is the live one.
    pub fn is_order(&self, run: Option<&Run>) -> bool {
        let has_such_a_gate =
            || run.and_then(|run| run.activity.gate.as_ref()).is_some_and(|open| open.offers("continue"));
        matches!(self, Self::Stop | Self::Retry | Self::Answer { .. }) || (*self == Self::Continue && has_such_a_gate())
    }

    pub fn may_answer_a_gate(&self) -> bool {
        matches!(self, Self::Answer { .. } | Self::Retry | Self::Continue)
    }
}

/// How an answer names its gate: `--step 7` or `--gate ID`, as on the command line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum GateName {
    Step(u64),
    Id(String),
}

const APPROVAL: &[&str] = &["approve", "approved", "go"];
const BEFORE_APPROVAL: &[&str] = &[
    "please", "i", "ok", "okay", "yes", "sure", "lgtm", "let's", "good", "to", "this", "is", "it's", "you", "can",
    "may",
];
const AFTER_APPROVAL: &[&str] = &["ahead", "for", "it", "this", "issue", "please", "now", "thanks", "thank", "you"];
/// What may stand in a clause of its own beside an approval.
const PLEASANTRIES: &[&str] = &[
    "hi", "hey", "hello", "looks", "sounds", "fine", "great", "nice", "me", "all", "right", "alright", "then", "that",
];
const NEGATIONS: &[&str] = &["not", "no", "never", "dont", "cannot", "nor", "without"];
const CONDITIONS: &[&str] = &[
    "if", "unless", "until", "when", "once", "after", "before", "later", "tomorrow", "maybe", "only", "provided",
    "assuming", "pending", "but", "first", "subject", "soon", "false", "say", "says", "said", "write", "type",
    "comment", "reply",
];
/// What may follow "go ahead and".
const GETTING_ON: &[&str] = &["do", "fix", "implement", "make", "start", "work", "take", "build", "add", "get", "try"];
const REPORTING: &[&str] = &["does", "doesn't", "did", "didn't", "won't", "the", "my", "our"];
const SECOND_THOUGHTS: &[&str] = &["wait", "hold", "kidding", "yet", "nope", "cancel", "ignore", "scratch"];

/// Stands for text that was left out in mid-sentence, so that the words around it do not close up.
const GAP: &str = " \"\" ";

/// What `body` tells `bot`; nothing if it does not mention it outside quotes and code.
pub(crate) fn read(body: &str, bot: &str) -> Option<Instruction> {
    let mention = format!("@{}", bot.to_lowercase());
    let prose = prose(body);
    let sentences: Vec<_> =
        sentences(&prose).filter(|text| !text.trim().is_empty()).map(|text| Sentence::new(text, &mention)).collect();
    if !sentences.iter().any(|sentence| sentence.mentions) {
        return None;
    }
    if let Some(answer) = answer(&prose, body, &mention) {
        return Some(answer);
    }
    let orders = |word| sentences.iter().any(|sentence| sentence.is_order(word));
    // "Approved. @bot" addresses the bot although the mention stands apart.
    let is_bare_mention = |sentence: &Sentence| sentence.mentions && sentence.words().next().is_none();
    let approves = sentences.iter().any(|sentence| sentence.mentions && sentence.approves())
        || sentences.windows(2).any(|pair| pair.iter().any(is_bare_mention) && pair.iter().any(Sentence::approves));
    Some(if orders("stop") {
        Instruction::Stop
    } else if orders("retry") {
        Instruction::Retry
    } else if sentences.iter().any(Sentence::continues) {
        Instruction::Continue
    } else if sentences.iter().any(|sentence| sentence.mentions && sentence.withdraws()) {
        Instruction::Withdraw
    } else if approves && !sentences.iter().any(Sentence::retracts) {
        Instruction::Approve
    } else if sentences.iter().any(|sentence| sentence.has(APPROVAL)) {
        Instruction::Doubtful
    } else {
        Instruction::Remark
    })
}

/// Whether the author's own words mention `bot`, also as in "@bot's change".
pub(crate) fn mentions(body: &str, bot: &str) -> bool {
    let prose = prose(body);
    let mut words = prose.split(|c: char| !c.is_alphanumeric() && !"@_.-/".contains(c));
    words.any(|word| word.trim_end_matches('.').strip_prefix('@').is_some_and(|name| name.eq_ignore_ascii_case(bot)))
}

/// Whether it is `@bot override`, and no more.
pub(crate) fn is_an_override(body: &str, bot: &str) -> bool {
    body.trim().trim_end_matches(['.', '!']).eq_ignore_ascii_case(&format!("@{bot} override"))
}

/// `@bot answer <option>` at the start; the lines below it are the response.
fn answer(prose: &str, body: &str, mention: &str) -> Option<Instruction> {
    let mut words = prose.lines().find(|line| !line.trim().is_empty())?.split_whitespace();
    let mut next_is =
        |wanted| words.next().is_some_and(|word| word.trim_end_matches([',', ':']).eq_ignore_ascii_case(wanted));
    if !(next_is(mention) && next_is("answer")) {
        return None;
    }
    let rest = words.collect::<Vec<_>>().join(" ");
    let mut words: Vec<_> = rest.trim_end_matches(['.', '!']).split(' ').collect();
    // A phone makes a dash of two hyphens.
    let is_flag =
        |word: &str, name| word.starts_with(['-', '–', '—']) && word.trim_start_matches(['-', '–', '—']) == name;
    let gate = match words[..] {
        [.., flag, step] if is_flag(flag, "step") => step.parse().ok().map(GateName::Step),
        [.., flag, id] if is_flag(flag, "gate") => Some(GateName::Id(id.into())),
        _ => None,
    };
    words.truncate(words.len() - if gate.is_some() { 2 } else { 0 });
    // An editor may escape the underscores in a name, and a service account's has several.
    let is_the_order = |line: &&str| line.replace(['\\', '*'], "").to_lowercase().trim_start().starts_with(mention);
    let below: Vec<_> = body.lines().skip_while(|line| !is_the_order(line)).skip(1).collect();
    Some(Instruction::Answer { option: words.join(" "), response: below.join("\n").trim().to_owned(), gate })
}

/// The author's own words: no quotes, code, struck-out text or HTML.
pub(crate) fn prose(body: &str) -> String {
    // Between two `>>>` lines is GitLab's multi-line quote, which CommonMark does not know.
    let mut quoted = false;
    let unquoted = body.lines().filter(|line| {
        let is_fence = line.trim() == ">>>";
        quoted ^= is_fence;
        !quoted && !is_fence
    });
    let unquoted = unquoted.collect::<Vec<_>>().join("\n");
    let (mut prose, mut depth, mut in_html) = (String::new(), 0_u32, false);
    for event in Parser::new_ext(&unquoted, Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_) | Tag::Strikethrough | Tag::Image { .. }) => depth += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::Strikethrough | TagEnd::Image) => depth -= 1,
            _ if depth > 0 => {}
            // What follows an opening tag lies inside the element, blank lines or not.
            Event::Html(html) => in_html = !html.contains("</") && !html.contains("-->"),
            _ if in_html => {}
            Event::Text(text) => prose.push_str(&text),
            Event::Code(_) | Event::InlineHtml(_) | Event::Start(Tag::Item) => prose.push_str(GAP),
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::Heading(_)) => {
                prose.push('\n');
            }
            _ => {}
        }
    }
    prose
}

/// Cuts at line ends, and after `.`, `!` and `?` where a space follows: `@bot.x` is another user.
pub(crate) fn sentences(prose: &str) -> impl Iterator<Item = &str> {
    let mut previous = ' ';
    prose.split_inclusive(move |c: char| {
        let ends = c == '\n' || (c == ' ' && ".!?".contains(previous));
        previous = c;
        ends
    })
}

struct Sentence {
    /// The lower-case words between punctuation, less the bot's mention.
    clauses: Vec<Vec<String>>,
    mentions: bool,
    asks: bool,
    /// It is a question, or holds a quotation.
    indirect: bool,
}

impl Sentence {
    fn new(text: &str, mention: &str) -> Self {
        let text = text.to_lowercase().replace('’', "'").replace(" - ", ",");
        let mut mentions = false;
        let mut clause = |clause: &str| -> Vec<String> {
            let words = clause.split(|c: char| !c.is_alphanumeric() && !"@_.-'/".contains(c));
            let words = words.map(|word| word.trim_end_matches('.')).filter(|word| !word.is_empty());
            let (own, others): (Vec<_>, Vec<_>) = words.partition(|word| *word == mention);
            mentions |= !own.is_empty();
            others.into_iter().map(str::to_owned).collect()
        };
        let clauses = text.split([',', ';', ':', '—', '–', '!']).map(&mut clause).collect();
        Self {
            clauses,
            mentions,
            asks: text.contains(['?', '？']),
            indirect: text.contains(['?', '？', '"', '“', '”', '«', '‘']),
        }
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.clauses.iter().flatten().map(String::as_str)
    }

    fn has(&self, any_of: &[&str]) -> bool {
        self.words().any(|word| any_of.contains(&word))
    }

    fn is_negated(&self) -> bool {
        self.has(NEGATIONS) || self.words().any(|word| word.ends_with("n't"))
    }

    fn is_order(&self, order: &str) -> bool {
        self.mentions && !self.indirect && self.words().filter(|word| !["please", "now"].contains(word)).eq([order])
    }

    fn continues(&self) -> bool {
        self.mentions && !self.asks && self.words().find(|word| *word != "please") == Some("continue")
    }

    fn approves(&self) -> bool {
        let addresses_another = self.words().any(|word| word.starts_with('@'));
        let hedged = self.indirect || addresses_another || self.is_negated() || self.has(CONDITIONS);
        let Some(at) = self.clauses.iter().position(|clause| is_plain_approval(clause)) else { return false };
        // In "Python, Go, and Rust" the word is one item of a list.
        let is_filler = |clauses: &[Vec<String>]| {
            let known = [BEFORE_APPROVAL, AFTER_APPROVAL, PLEASANTRIES].concat();
            clauses.iter().flatten().all(|word| known.contains(&word.as_str()))
        };
        !hedged && is_filler(&self.clauses[..at]) && (self.clauses[at] != ["go"] || is_filler(&self.clauses[at + 1..]))
    }

    /// "Do not start", but not "do not go near the parser".
    fn withdraws(&self) -> bool {
        let ends_in_the_verb = |clause: &Vec<String>| {
            let last = clause.iter().rfind(|word| !["yet", "this", "it", "ahead"].contains(&word.as_str()));
            // "It doesn't start" and "the server can't start" report a fault.
            let is_a_report = clause.iter().any(|word| REPORTING.contains(&word.as_str()));
            last.is_some_and(|word| {
                ["approve", "approved"].contains(&word.as_str())
                    || (["start", "go"].contains(&word.as_str()) && !is_a_report)
            })
        };
        (self.is_negated() && self.clauses.iter().any(ends_in_the_verb))
            || (self.has(&["withdraw", "withdrawn", "revoke", "revoked"]) && self.has(&["approval"]))
    }

    /// Whether it takes back or limits an approval elsewhere in the comment: "Actually, no", "If legal agrees".
    fn retracts(&self) -> bool {
        let is_about_starting = self.has(APPROVAL) || self.has(&["start"]) || self.words().count() <= 3;
        let opens_a_condition =
            ["if", "unless", "until", "once", "when", "after", "provided", "assuming", "only", "but"];
        self.has(SECOND_THOUGHTS)
            || (self.is_negated() && is_about_starting)
            || self.words().next().is_some_and(|word| opens_a_condition.contains(&word))
    }
}

fn is_plain_approval(clause: &[String]) -> bool {
    let words: Vec<_> = clause.iter().map(String::as_str).collect();
    let Some(at) = words.iter().position(|word| APPROVAL.contains(word)) else { return false };
    let (before, after) = (&words[..at], &words[at + 1..]);
    // "This is Go" names a language, and "is this approved" or "can you go" asks without a question mark.
    let is_something_else = (words[at] == "go" && matches!(before.last(), Some(&("is" | "it's"))))
        || matches!(before.first(), Some(&("is" | "can" | "may" | "to")));
    !is_something_else
        && before.iter().all(|word| BEFORE_APPROVAL.contains(word))
        && (after.iter().all(|word| AFTER_APPROVAL.contains(word))
            || matches!(after, ["ahead", "with", ..])
            || matches!(after, ["ahead", "and", verb, ..] if GETTING_ON.contains(verb)))
}

#[cfg(test)]
mod tests {
    use super::{Instruction::*, *};

    #[track_caller]
    fn all(bodies: &[&str], expected: Option<Instruction>) {
        for body in bodies {
            assert_eq!(read(body, "pinard"), expected, "{body:?}");
        }
    }

    #[test]
    fn a_plain_instruction_approves() {
        let bodies = [
            "@pinard approve",
            "Approved, @Pinard.",
            "@pinard go ahead!",
            "Looks good, thanks, @pinard go",
            "@pinard: **go**",
            "Approved. @pinard",
            "@pinard\r\napproved 👍",
            "Looks good to me. @pinard please go ahead and fix it",
            "> is it safe?\n\nYes. @pinard approve",
            "@pinard approved, keep the old flag working",
            "@pinard go. Don't touch the public API in any way.",
        ];
        all(&bodies, Some(Approve));
    }

    #[test]
    fn a_question_a_list_or_a_condition_is_doubtful() {
        let bodies = [
            "@pinard this repo has Python, Go, and Rust in it.",
            "@pinard Go, Python and Rust are used here",
            "@pinard language: Go",
            "@pinard approve, but first bob must sign off",
            "@pinard approved, subject to legal review",
            "@pinard go ahead, as soon as the freeze ends",
            "@pinard approve\nif legal agrees",
            "Once legal has signed I will write:\n\n@pinard approve",
            "@pinard approved: false",
            "@pinard go\n\nOn second thought, please do not start on this until Monday.",
            "@pinard go ahead and close this as a duplicate",
            "@pinard\n\n- Go\n- Python",
            "@pinard this needs to be reviewed, approved, and scheduled by the team first.",
            "@pinard do not go near the parser",
            "@pinard is this Go code?",
            "@pinard this is Go",
            "@pinard approve?",
            "@pinard is this approved",
            "@pinard go away",
            "@pinard approved, if legal agrees",
            "@pinard this needs to be approved by legal",
            "Write \"@pinard approve\" to start it",
            "To start it, write: @pinard approve",
            "@bob, go ahead, and tell @pinard",
            "@pinard approve. Actually, no.",
            "@pinard go\n\nwait, not yet",
            "<code>@pinard approve</code>",
        ];
        all(&bodies, Some(Doubtful));
    }

    #[test]
    fn a_plain_no_withdraws() {
        let bodies = [
            "@pinard do not approve",
            "@pinard don’t start yet",
            "@pinard not approved",
            "@pinard I withdraw my approval",
        ];
        all(&bodies, Some(Withdraw));
    }

    #[test]
    fn quotes_code_and_other_users_do_not_address_the_bot() {
        let bodies = [
            "> @pinard go",
            ">>>\n@pinard go\n>>>",
            "`@pinard approve`",
            "```\n@pinard approve\n```",
            "    @pinard approve",
            "~~@pinard approve~~",
            "<!-- @pinard approve -->",
            "<blockquote>\n\n@pinard approve\n\n</blockquote>",
            "@pinard2 approve",
            "@pinard.x approve",
            "@pinard-2 approve",
            "@pinard/team approve",
            "a@pinard approve",
            "approve",
        ];
        all(&bodies, None);
    }

    #[test]
    fn an_order_is_a_sentence_of_its_own() {
        all(
            &["@pinard stop", "Wrong approach. @pinard please stop!", "<details>Log</details>\n\n@pinard stop"],
            Some(Stop),
        );
        all(&["@pinard retry", "@Pinard, retry."], Some(Retry));
        all(&["@pinard stop using tabs", "@pinard don't stop", "@pinard retry?", "@pinard `go`"], Some(Remark));
    }

    #[test]
    fn an_answer_names_its_option_and_may_go_on_below() {
        let expected = Answer { option: "Skip tests".into(), response: "They are `flaky`.".into(), gate: None };
        all(&["@pinard answer Skip tests\nThey are `flaky`."], Some(expected.clone()));
        let escaped = "@service\\_account\\_1 answer Skip tests\nThey are `flaky`.";
        assert_eq!(read(escaped, "service_account_1"), Some(expected));
    }

    #[test]
    fn an_answer_may_name_its_gate() {
        let naming = |gate| Some(Answer { option: "Go on".into(), response: String::new(), gate: Some(gate) });
        all(&["@pinard answer Go on --step 7", "@pinard answer Go on —step 7."], naming(GateName::Step(7)));
        all(&["@pinard answer Go on --gate g12ab"], naming(GateName::Id("g12ab".into())));
    }

    proptest::proptest! {
        #[test]
        fn no_text_approves_without_both_the_bot_and_a_word_of_approval(text in "(\\PC{0,5}|@pinard|@Pinard2|go|approve|[ `>*_?\\n\\r]){0,12}") {
            let plain = text.to_lowercase().replace(['*', '_'], "");
            let has_both = plain.contains("@pinard") && (plain.contains("go") || plain.contains("approve"));
            proptest::prop_assert!(read(&text, "pinard") != Some(Instruction::Approve) || has_both);
        }

        #[test]
        fn a_question_a_negation_or_code_is_no_approval(before in "([a-z]{1,8} ){0,3}", word in "go|approve|approved") {
            for text in [format!("{before}@pinard {word}?"), format!("{before}@pinard do not {word}"), format!("{before}`@pinard {word}`")] {
                proptest::prop_assert_ne!(read(&text, "pinard"), Some(Instruction::Approve), "{}", text);
            }
        }

        #[test]
        fn nothing_inside_a_quote_is_an_instruction(text in "[a-z @>`~<\\n]{0,30}(@pinard (go|stop))?[a-z .`\\n]{0,30}") {
            let quoted: String = text.lines().map(|line| format!("> {line}\n")).collect();
            proptest::prop_assert_eq!(read(&quoted, "pinard"), None);
        }
    }
}
