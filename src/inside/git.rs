//! `git-remote-pinard`: the remote helper behind a worktree's `origin`, as gitremote-helpers(7) describes.
//!
//! No object passes through it. The worktree borrows the mirror's objects, and its commits leave as a snapshot.

use std::path::Path;

use pinard_types::{Branches, BrokerRequest};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, stdin, stdout},
    process::Command,
};

use super::request;
use crate::failure::{Failure, Outcome};

pub(super) async fn converse(sockets: &Path) -> Outcome {
    let (mut lines, mut output) = (BufReader::new(stdin()).lines(), stdout());
    // Fetches and pushes come in batches, which an empty line ends and which are answered as one.
    let (mut batch, mut is_dry_run) = (None::<String>, false);
    while let Some(line) = lines.next_line().await.map_err(Failure::failed)? {
        let reply = match line.split_once(' ').unwrap_or((&line, "")) {
            ("capabilities", _) => "fetch\npush\noption\n\n".to_owned(),
            ("option", option) => {
                is_dry_run |= option == "dry-run true";
                // git has checked a lease (`cas`) itself, and the broker has a stricter one.
                let is_known = ["dry-run ", "cas ", "verbosity "].iter().any(|name| option.starts_with(name));
                if is_known { "ok\n" } else { "unsupported\n" }.to_owned()
            }
            ("list", purpose) => list(request(sockets, BrokerRequest::Fetch).await?, purpose.is_empty()),
            ("fetch", _) => {
                batch.get_or_insert_default();
                continue;
            }
            ("push", refspec) => {
                let (source, target) = refspec.trim_start_matches('+').split_once(':').unwrap_or_default();
                let pushed = if is_dry_run { Ok(()) } else { push(sockets, source, target).await };
                batch.get_or_insert_default().push_str(&match pushed {
                    Ok(()) => format!("ok {target}\n"),
                    Err(why) => format!("error {target} {}\n", why.message().replace('\n', " ")),
                });
                continue;
            }
            ("", _) => match batch.take() {
                Some(answers) => answers + "\n",
                None => break,
            },
            _ => return Err(Failure::failed(format!("git asked for something unknown: {line}"))),
        };
        output.write_all(reply.as_bytes()).await.map_err(Failure::failed)?;
        output.flush().await.map_err(Failure::failed)?;
    }
    Ok(())
}

fn list(Branches { tips, default, tags }: Branches, with_head: bool) -> String {
    let head = (with_head && tips.contains_key(&default)).then(|| format!("@refs/heads/{default} HEAD\n"));
    let branches = tips.iter().map(|(name, sha)| format!("{sha} refs/heads/{name}\n"));
    let tags = tags.iter().map(|(name, id)| format!("{id} refs/tags/{name}\n"));
    head.into_iter().chain(branches).chain(tags).collect::<String>() + "\n"
}

async fn push(sockets: &Path, source: &str, target: &str) -> Outcome {
    let branch = target.strip_prefix("refs/heads/").filter(|_| !source.is_empty());
    let branch = branch.ok_or_else(|| Failure::failed("a task can neither push tags nor delete branches"))?;
    let found = Command::new("git").args(["rev-parse", "--verify", source]).output().await.map_err(Failure::failed)?;
    let sha = String::from_utf8_lossy(&found.stdout).trim().to_owned();
    Ok(request(sockets, BrokerRequest::Push { branch: branch.to_owned(), sha }).await?)
}
