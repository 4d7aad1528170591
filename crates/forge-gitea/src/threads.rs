//! Makes threads of the comments on a diff, for which Gitea has no id.
//!
//! A conversation is the comments of one review on one line: a reply in the browser joins the review that it answers.
//! The API has no reply, so the bot's is a review of its own, and is counted to the last conversation on that line.

use std::collections::HashMap;

use jiff::Timestamp;
use pinard_forge::{Line, Note, Position, User};
use pinard_types::Sha;

use crate::{records, wire};

/// The threads, each with its comments in order. `base` is the commit that the diff starts from.
pub(crate) fn group(
    reviews: Vec<(wire::Review, Vec<wire::ReviewComment>)>,
    bot: &User,
    base: &Sha,
    since: Timestamp,
) -> Vec<Vec<Note>> {
    let mut comments: Vec<_> =
        reviews.iter().flat_map(|(review, all)| all.iter().map(move |it| (review, it))).collect();
    comments.sort_by_key(|(_, comment)| comment.id);
    // Each thread with whether it is resolved, and the thread of each conversation.
    let (mut threads, mut thread_of) = (Vec::<(Vec<Note>, bool)>::new(), HashMap::new());
    for (review, comment) in comments {
        let line =
            if comment.position > 0 { Line::New(comment.position) } else { Line::Old(comment.original_position) };
        let paths = [comment.path.clone(), comment.path.clone()];
        let position =
            Position { paths, base: base.clone(), head: review.commit_id.as_str().into(), range: Some([line; 2]) };
        let times = [comment.created_at, comment.updated_at];
        let note = records::comment(comment.id, comment.user.clone(), comment.body.clone(), times, since);
        let is_there = |it: &Position| (&it.paths, it.range) == (&position.paths, position.range);
        let on_that_line =
            |(notes, _): &(Vec<Note>, bool)| notes.iter().filter_map(|it| it.position.as_ref()).any(is_there);
        let is_same_commit =
            |(notes, _): &(Vec<Note>, bool)| notes.iter().any(|it| it.position.as_ref() == Some(&position));
        let answered = threads.iter().rposition(is_same_commit).or_else(|| threads.iter().rposition(on_that_line));
        let conversation = (review.id, &comment.path, comment.position, comment.original_position);
        let is_the_bots = note.author.id == bot.id;
        let index = *thread_of.entry(conversation).or_insert(answered.filter(|_| is_the_bots).unwrap_or(threads.len()));
        threads.resize_with(threads.len().max(index + 1), Default::default);
        threads[index].0.push(Note { position: Some(position), resolvable: true, ..note });
        // The bot's reply may have been to an earlier conversation on that line, so it resolves none.
        threads[index].1 |= comment.resolver.is_some() && (threads[index].0.len() == 1 || !is_the_bots);
    }
    let settled =
        |(notes, resolved): (Vec<Note>, bool)| notes.into_iter().map(|note| Note { resolved, ..note }).collect();
    threads.into_iter().map(settled).collect()
}
