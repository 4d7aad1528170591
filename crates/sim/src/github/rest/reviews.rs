//! A pull request's reviews, its review comments and its requested reviewers.

use serde_json::json;

use super::{Call, created, number, ok, params::Body};
use crate::error::{Failure, Outcome, require};
use crate::github::views;
use crate::world::Target;
use crate::world::github::reviews::{LineComment, NewReview};
use crate::{Verdict, wire::Reply};

fn line_comment(body: &Body) -> Outcome<LineComment> {
    let line = body.number("line")?;
    require(line.is_some() || body.choice("subject_type", &["line", "file"])? == Some("file"), || {
        Failure::message(422, "Invalid request.\n\n\"line\" wasn't supplied. The simulator takes no \"position\".")
    })?;
    Ok(LineComment {
        body: body.required("body")?,
        path: body.required("path")?,
        line,
        start_line: body.number("start_line")?,
        is_left: body.choice("side", &["LEFT", "RIGHT"])? == Some("LEFT"),
    })
}

impl Call<'_> {
    pub fn review_routes(&mut self, target: Target, path: &[&str]) -> Outcome<Reply> {
        match (self.method, path) {
            ("GET", ["reviews"]) => {
                self.page(&self.world.mr(target).reviews, |it| views::review(self.world, target, it))
            }
            ("POST", ["reviews"]) => self.submit_review(target),
            ("GET", ["reviews", id]) => self.show_review(target, number(id)?),
            ("PUT", ["reviews", id]) => {
                self.world.edit_review(self.user, target, number(id)?, &self.body.required("body")?)?;
                self.show_review(target, number(id)?)
            }
            ("PUT", ["reviews", id, "dismissals"]) => {
                self.require_writer(target.project)?;
                self.world.dismiss_review(self.user, target, number(id)?, Some(self.body.required("message")?))?;
                self.show_review(target, number(id)?)
            }
            ("GET", ["comments"]) => self.list_comments_of(target, true),
            ("POST", ["comments"]) => match self.body.number("in_reply_to")? {
                Some(id) => self.reply(target, id),
                None => self.start_thread(target),
            },
            ("POST", ["comments", id, "replies"]) => self.reply(target, number(id)?),
            ("GET", ["requested_reviewers"]) => {
                ok(json!({ "users": views::users(self.world, self.world.requested_reviewers(target)), "teams": [] }))
            }
            ("POST" | "DELETE", ["requested_reviewers"]) => self.request_reviews(target),
            _ => Err(Failure::absent()),
        }
    }

    fn show_review(&self, target: Target, id: u64) -> Outcome<Reply> {
        ok(views::review(self.world, target, self.world.find_review(target, id).ok_or_else(Failure::absent)?))
    }

    fn submit_review(&mut self, target: Target) -> Outcome<Reply> {
        let verdict = match self.body.choice("event", &["APPROVE", "REQUEST_CHANGES", "COMMENT"])? {
            Some("APPROVE") => Verdict::Approved,
            Some("REQUEST_CHANGES") => Verdict::ChangesRequested,
            Some(_) => Verdict::Commented,
            None => return Err(Failure::unprocessable_entity("The simulator has no pending reviews: give an event")),
        };
        let comments = self.body.objects("comments")?.iter().map(line_comment).collect::<Outcome<_>>()?;
        let (body, commit) = (self.body.text("body")?.unwrap_or_default(), self.body.text("commit_id")?);
        // This route gives its errors as plain strings.
        let review =
            self.world.review(self.user, target, NewReview { verdict, body, commit, comments }).map_err(|failure| {
                let error = &failure.body["errors"][0];
                match error["field"].as_str().zip(error["message"].as_str()) {
                    Some((field, message)) => Failure::unprocessable_entity(&format!("{field} {message}")),
                    None => failure,
                }
            })?;
        ok(views::review(self.world, target, &review))
    }

    /// It comes in a review of its own, with no body.
    fn start_thread(&mut self, target: Target) -> Outcome<Reply> {
        let (commit, comments) = (Some(self.body.required("commit_id")?), vec![line_comment(&self.body)?]);
        self.world.review(
            self.user,
            target,
            NewReview { verdict: Verdict::Commented, body: String::new(), commit, comments },
        )?;
        created(views::review_comment(
            self.world,
            target,
            self.world.item(target).notes.last().ok_or_else(Failure::absent)?,
        ))
    }

    fn reply(&mut self, target: Target, to: u64) -> Outcome<Reply> {
        let note = self.world.reply(self.user, target, to, &self.body.required("body")?)?;
        created(views::review_comment(self.world, target, &note))
    }

    /// One name that cannot be asked fails the whole request.
    fn request_reviews(&mut self, target: Target) -> Outcome<Reply> {
        self.require_writer(target.project)?;
        let is_wanted = self.method == "POST";
        let check = |name: &String| {
            let user = self
                .world
                .user_named(name)
                .filter(|it| !it.bot && self.world.role(&it.username, target.project).is_some());
            let user = user.ok_or_else(|| {
                let repository = &self.world.projects[target.project].path;
                let why = format!(
                    "Reviews may only be requested from collaborators. One or more of the users or teams you specified \
                     is not a collaborator of the {repository} repository."
                );
                Failure::message(422, why)
            })?;
            require(!is_wanted || user.username != self.world.mr(target).author, || {
                Failure::message(422, "Review cannot be requested from pull request author.")
            })?;
            Ok(user.username.clone())
        };
        let reviewers: Vec<_> = self.body.names("reviewers")?.iter().flatten().map(check).collect::<Outcome<_>>()?;
        for reviewer in reviewers {
            self.world.request_review(self.user, target, &reviewer, is_wanted);
        }
        Ok(Reply::json(if is_wanted { 201 } else { 200 }, &views::pull(self.world, target)))
    }
}
