//! Tells what a comment that is no order wants of the bot: words, a review, or a change.
//!
//! Only an imperative asks for a change. Whatever else is said to the bot gets an answer, which changes nothing.

use crate::instruction::{prose, sentences};

/// What a comment wants.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ask {
    /// It only speaks of the bot, or thanks it.
    Nothing,
    /// It says something, and asks nothing in so many words.
    Remark,
    Question,
    Review,
    Change,
}

const OPENINGS: &str = "hi hey hello ok okay so also now and then just yes sure thanks great right well";
const POLITE: [&str; 11] = [
    "please",
    "pls",
    "kindly",
    "can you",
    "could you",
    "would you",
    "will you",
    "i want you to",
    "i need you to",
    "i'd like you to",
    "go ahead and",
];
const PLEASANTRIES: &str = "thanks thank thx ty you very much a lot so great good nice cool perfect awesome work job well \
    done lgtm looks ok okay got it that this helps helped makes sense cheers for the answer help review one";
/// A mention after one of these speaks of the bot.
const ABOUT: &str = "cc fyi by to for from with of ask asked and or is was like than about see";
const QUESTION_WORDS: &str = "what what's why how where where's which who whose";
/// These ask for words.
const TELLING: &str = "explain tell describe show list summarise summarize compare clarify say look check find help \
    suggest estimate investigate analyse analyze have take give point remind think confirm verify";
const NO_IMPERATIVES: &str = "i i'm i've i'd we we're you you're your he she they it it's its this that that's these those \
    there there's here the a an my our no not never don't dont nope wait hold if when once after before until unless \
    maybe perhaps but because fyi note btw sorry hmm is are was were am be can could should would will may might must \
    did has had any all some one same good bad nice wrong in on at for from with as of to by can't won't isn't \
    approve approved go override cancel ignore forget nevermind";
/// Where no mention or "please" shows a sentence to be an instruction, only these do.
const COMMON_VERBS: &str = "fix add remove delete rename update implement address change make refactor write handle move \
    replace use apply resolve revert bump upgrade document simplify extract split drop start proceed";
/// These look like no imperative.
const ODD_VERBS: &str = "bring embed speed proceed feed seed focus alias";
/// One of these soon after the first word shows that word to be a subject, as in "login is broken".
const FINITE_VERBS: &str = "is are was were isn't aren't has have does doesn't didn't won't can't should seems looks fails \
    failed works crashes breaks broke returns";
const BEFORE_AN_OBJECT: &str = "the a an that this it these those if when so sure which what whatever where and to for";
const ASKING_FOR_A_REVIEW: &str =
    "review re-review rereview do give a another quick full code of this it the mr pr please";
const CONDITIONS: &str = "if when once after unless until";
const SECOND_THOUGHTS: &str = "wait kidding nope cancel no not yet don't";
const LOOKING: &str = "cc fyi ping ptal wdyt look review reviewing check think thoughts opinion";
const CALLING: &str = "hi hey cc fyi ping ptal wdyt can could would will you please pls mind take taking have having a \
    another quick second look at this it these that the mr pr change changes review reviewing check too also as well \
    what do think thoughts any opinion and or on here when get time chance moment thanks for your info";

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

fn words_of(text: &str) -> Vec<String> {
    let text = text.to_lowercase().replace('’', "'");
    let words = text.split(|c: char| !c.is_alphanumeric() && !"@_.-'/".contains(c));
    words.map(|word| word.trim_matches(['.', '-', '/'])).filter(|word| !word.is_empty()).map(Into::into).collect()
}

/// What `body` wants of `bot`.
pub(crate) fn read(body: &str, bot: &str) -> Ask {
    let (prose, mention) = (prose(body), format!("@{}", bot.to_lowercase()));
    let parts = sentences(&prose).flat_map(|text| cut_at_a_call(text, &mention));
    let all: Vec<_> = parts.map(|text| Sentence::new(&text, &mention)).filter(Sentence::says_anything).collect();
    let Some(first) = all.iter().position(|it| it.mentions) else { return Ask::Nothing };
    if !all.iter().any(|it| it.addresses) {
        return if all.iter().any(|it| it.mentions && it.asks && !it.calls_another) {
            Ask::Question
        } else {
            Ask::Nothing
        };
    }
    if all.iter().all(|it| it.words.is_empty() && !it.is_polite) {
        return if words_of(&prose) == [mention] { Ask::Remark } else { Ask::Nothing };
    }
    // A mention that stands alone addresses the sentence after it, or at the end the one before.
    let neighbour =
        all[first].words.is_empty().then(|| if first + 1 < all.len() { first + 1 } else { first.saturating_sub(1) });
    let wants = all.iter().enumerate().filter(|(at, it)| *at >= first || Some(*at) == neighbour || it.asks);
    let wants = wants.filter(|(_, it)| it.addresses || !it.calls_another);
    match wants.map(|(at, it)| it.wants(it.addresses || Some(at) == neighbour)).max().unwrap_or(Ask::Nothing) {
        Ask::Change if all[first..].iter().any(Sentence::retracts) => Ask::Remark,
        ask => ask,
    }
}

/// "Good catch, @bot please fix it" as two sentences. A condition stays with what it limits.
fn cut_at_a_call(sentence: &str, mention: &str) -> Vec<String> {
    let text = sentence.to_lowercase();
    let Some((before, after)) = text.split_once(mention) else { return vec![text] };
    let (earlier, later) = (words_of(before), words_of(after));
    let is_a_call = before.trim_end().ends_with([',', ';', ':', '-', '–', '—'])
        || POLITE.iter().any(|polite| later.join(" ").starts_with(polite));
    let is_limited = earlier.first().is_some_and(|word| is_among(CONDITIONS, word))
        || earlier.last().is_some_and(|word| is_among("not don't never", word));
    if !is_a_call || !after.starts_with([' ', ',', ':']) || later.iter().all(|word| is_among("please thanks", word)) {
        vec![text]
    } else if is_limited {
        vec![format!("{mention} {before}{after}")]
    } else {
        vec![before.into(), format!("{mention}{after}")]
    }
}

/// Whether it says no more than `@bot ORDER`, in a word or two.
pub(crate) fn is_bare(body: &str) -> bool {
    body.split_whitespace().filter(|word| !word.starts_with('@') && !is_among("please pls again this it", word)).count()
        <= 1
}

/// Whether it is plainly no try at an approval, though it may have such a word: an instruction, or an open question.
pub(crate) fn is_beyond_approval(body: &str, bot: &str) -> bool {
    let (prose, mention) = (prose(body), format!("@{}", bot.to_lowercase()));
    read(body, bot) == Ask::Change
        || sentences(&prose)
            .any(|it| Sentence::new(it, &mention).words.first().is_some_and(|word| is_among(QUESTION_WORDS, word)))
}

/// Whether, with no mention, it can be a further question to the bot.
pub(crate) fn is_a_follow_up(body: &str) -> bool {
    let prose = prose(body);
    prose.contains(['?', '？']) && !words_of(&prose).iter().any(|word| word.starts_with('@'))
}

/// Whether all that it does is to ask other people to look.
pub(crate) fn only_calls_others(body: &str, bot: &str) -> bool {
    let (mentions, rest): (Vec<_>, Vec<_>) = words_of(body).into_iter().partition(|word| word.starts_with('@'));
    !mentions.is_empty()
        && !body.contains('`')
        && !mentions.iter().any(|name| name[1..].eq_ignore_ascii_case(bot))
        && rest.iter().all(|word| is_among(CALLING, word))
        && (rest.is_empty() || rest.iter().any(|word| is_among(LOOKING, word)))
}

struct Sentence {
    /// Without mentions, and from after the greeting and the "please".
    words: Vec<String>,
    mentions: bool,
    /// It is said to the bot, and not of it.
    addresses: bool,
    calls_another: bool,
    is_polite: bool,
    asks: bool,
}

impl Sentence {
    fn new(text: &str, mention: &str) -> Self {
        let all = words_of(text);
        let is_opening = |word: &&String| word.starts_with('@') || is_among(OPENINGS, word) || *word == "please";
        let opening: Vec<_> = all.iter().take_while(is_opening).collect();
        let opens = opening.iter().any(|word| *word == mention);
        let calls_another = !opens && opening.iter().any(|word| word.starts_with('@'));
        let mut from_the_end = all.iter().rev().skip_while(|word| is_among("please thanks", word));
        let closes = from_the_end.next().is_some_and(|word| word == mention)
            && from_the_end.next().is_none_or(|word| !is_among(ABOUT, word));

        let mut rest =
            all.iter().filter(|word| !word.starts_with('@')).map(|word| format!("{word} ")).collect::<String>();
        let mut is_polite = false;
        while let Some(start) =
            POLITE.into_iter().chain(OPENINGS.split(' ')).find(|it| rest.starts_with(&format!("{it} ")))
        {
            is_polite |= POLITE.contains(&start);
            rest.drain(..=start.len());
        }
        Self {
            words: rest.split_whitespace().map(Into::into).collect(),
            mentions: all.iter().any(|word| word == mention),
            addresses: opens || (closes && !calls_another),
            calls_another,
            is_polite,
            asks: text.contains(['?', '？']),
        }
    }

    fn says_anything(&self) -> bool {
        self.mentions || !self.words.is_empty()
    }

    fn wants(&self, is_addressed: bool) -> Ask {
        let Some(verb) = self.words.first() else { return Ask::Nothing };
        let is_meant = self.is_polite || (is_addressed && !self.asks);
        let names_a_review = self.words.iter().any(|word| word == "review")
            && self.words.iter().all(|word| is_among(ASKING_FOR_A_REVIEW, word));
        if (is_meant && is_among("review re-review rereview", verb)) || ((is_meant || is_addressed) && names_a_review) {
            Ask::Review
        } else if (self.asks && !self.is_polite) || is_among(QUESTION_WORDS, verb) || is_among(TELLING, verb) {
            if self.words.starts_with(&["take".into(), "care".into()]) && is_meant {
                Ask::Change
            } else {
                Ask::Question
            }
        } else if self.words.iter().all(|word| is_among(PLEASANTRIES, word)) && !self.is_polite {
            Ask::Nothing
        } else if !self.defers()
            && !self.is_a_statement()
            && (is_among(COMMON_VERBS, verb) || (is_meant && self.may_be_an_imperative(verb)))
        {
            Ask::Change
        } else {
            Ask::Remark
        }
    }

    fn may_be_an_imperative(&self, verb: &str) -> bool {
        let is_inflected =
            ["ing", "ed", "ly"].iter().any(|end| verb.ends_with(end)) || (verb.ends_with('s') && !verb.ends_with("ss"));
        let is_about_starting = self.words.get(1).is_some_and(|next| verb == "do" && is_among("not you we i", next));
        (self.words.len() > 1 || self.is_polite)
            && verb.chars().all(|c| c.is_ascii_lowercase() || c == '-')
            && !is_among(NO_IMPERATIVES, verb)
            && !is_about_starting
            && (!is_inflected || is_among(ODD_VERBS, verb))
    }

    fn is_a_statement(&self) -> bool {
        let mut start = self.words.iter().skip(1).take_while(|word| !is_among(BEFORE_AN_OBJECT, word));
        !self.is_polite && start.any(|word| is_among(FINITE_VERBS, word))
    }

    /// "Fix this once #3 is merged", but not "return an error if the list is empty".
    fn defers(&self) -> bool {
        let mut beyond = self.words.iter().skip(1).skip_while(|word| is_among("this it that the issue on only", word));
        beyond.next().is_some_and(|word| is_among(CONDITIONS, word) || is_among("later tomorrow", word))
    }

    /// "Actually, no."
    fn retracts(&self) -> bool {
        self.words.len() <= 3 && self.words.iter().any(|word| is_among(SECOND_THOUGHTS, word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn all_are(expected: Ask, bodies: &[&str]) {
        let wrong: Vec<_> = bodies.iter().map(|body| (body, read(body, "Bot"))).filter(|it| it.1 != expected).collect();
        assert_eq!(wrong, []);
    }

    #[test]
    fn an_imperative_asks_for_a_change() {
        all_are(
            Ask::Change,
            &[
                "@bot fix the pipeline",
                "@BOT: address these comments.",
                "Hi @bot, could you please add a test?",
                "Please deduplicate these two, @bot",
                "@bot\r\n\r\nrename `total` to `sum`",
                "Fix the Go parser. @bot",
                "@bot this is broken. Please fix it.",
                "@bot why does it crash? Fix it too.",
                "@bot return an error if the list is empty",
                "@bob @bot take care of this",
                "@bot please do it",
                "@bot work on this",
                "Good catch, @bot please fix it",
                "Tests are red - @bot fix the pipeline",
                "Please fix it, @bot thanks",
                "@bot make sure the tests are green",
                "@bot fix the server, it doesn't start",
                "@bot\u{a0}fix it",
            ],
        );
    }

    #[test]
    fn a_question_asks_for_words() {
        all_are(
            Ask::Question,
            &[
                "@bot how does X work?",
                "@bot how does X work",
                "@bot can you explain the rounding?",
                "@bot explain the rounding",
                "@bot fix it?",
                "Why does it round down? @bot",
                "Does @bot know where this is set?",
                "@bot where is it set? Looks odd to me.",
                "@bot is this right? @bob please fix it if not.",
                "@bot 这是怎么工作的？",
            ],
        );
    }

    #[test]
    fn a_review_is_asked_for_by_its_name() {
        all_are(
            Ask::Review,
            &[
                "@bot review",
                "@bot please review this.",
                "Can you review this, @bot?",
                "@bot review the locking",
                "@bot code review please",
                "@bot can you do a review?",
            ],
        );
    }

    #[test]
    fn a_statement_a_refusal_or_a_condition_asks_for_no_change() {
        all_are(
            Ask::Remark,
            &[
                "@bot",
                "@bot this is a duplicate of #3",
                "@bot don't fix this",
                "@bot do not touch the parser",
                "@bot please don't",
                "@bot fix this once #3 is merged",
                "@bot if legal agrees, fix it",
                "@bot fix it. Actually, no.",
                "@bot interesting",
                "@bot login is broken too",
                "@bot update script fails here",
                "If legal agrees, @bot fix it",
                "@bot seems wrong to me",
            ],
        );
    }

    #[test]
    fn thanks_and_talk_of_the_bot_ask_for_nothing() {
        all_are(
            Ask::Nothing,
            &[
                "Thanks @bot!",
                "@bot thank you, that helps",
                "@bot good job",
                "cc @bot",
                "I think @bot should fix this",
                "@bob can you ask @bot?",
                "> @bot fix it",
                "Write `@bot fix it`",
                "@bottle fix it",
            ],
        );
    }

    #[test]
    fn a_call_for_another_person_is_told_from_a_review_comment() {
        for call in ["@carol can you take a look?", "cc @carol @dave", "@carol PTAL", "@carol, please review this MR"] {
            assert!(only_calls_others(call, "bot"), "{call}");
        }
        for comment in [
            "Please take a look",
            "@carol @bot please review",
            "@carol this leaks the file",
            "@carol see `x`",
            "`@Override` here too",
            "@Override here too",
        ] {
            assert!(!only_calls_others(comment, "bot"), "{comment}");
        }
    }
}
