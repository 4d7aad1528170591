//! Git's smart HTTP protocol. Git itself serves reads. A push is unpacked here, so that it passes the same checks
//! as any other change of a ref.

use crate::Access;
use crate::error::{Failure, Outcome, require};
use crate::git::Repo;
use crate::observed::Observed;
use crate::wire::{Reply, Request};
use crate::world::World;
use crate::world::access::Token;
use crate::world::pushes::Via;

const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

/// The project's path and the service's, if the request is git's.
pub(crate) fn split(path: &str) -> Option<(&str, &'static str)> {
    ["/info/refs", "/git-upload-pack", "/git-receive-pack"].into_iter().find_map(|service| {
        let project = path.strip_suffix(service)?.trim_start_matches('/');
        Some((project.strip_suffix(".git").unwrap_or(project), service))
    })
}

pub(crate) fn answer(world: &Observed<World>, request: &Request, path: &str, service: &str) -> Reply {
    let is_github = world.read(World::is_github);
    let realm = format!("Basic realm=\"{}\"", if is_github { "GitHub" } else { "GitLab" });
    let serve = || {
        let writes = service == "/git-receive-pack" || request.query.contains("git-receive-pack");
        let admit = if is_github { admit_to_github } else { admit };
        let (token, project) = world.read(|world| admit(world, request, path, writes))?;
        let user = &token.user;
        let (repo, url, default_branch, moved) = world.read(|world| {
            let state = &world.projects[project];
            let moved = !state.path.eq_ignore_ascii_case(path);
            (state.repo.clone(), world.http_clone_url(project), state.settings.default_branch.clone(), moved)
        });
        if moved && service == "/info/refs" {
            return Ok(Reply::text(301, "").header("location", format!("{url}{service}?{}", request.query)));
        }
        match (request.method.as_str(), service) {
            ("POST", "/git-receive-pack") => world.change(|world| receive(world, &token, project, &request.body)),
            ("GET", "/info/refs") => {
                world.read(|_| repo.set_head(&default_branch))?;
                backend(&repo, request, user, service)
            }
            ("POST", "/git-upload-pack") => backend(&repo, request, user, service),
            _ => Err(Failure::message(405, "Method not allowed")),
        }
    };
    serve().unwrap_or_else(|failure| match failure.status {
        401 => Reply::text(401, failure.text()).header("www-authenticate", realm),
        status => Reply::text(status, failure.text()),
    })
}

fn admit(world: &World, request: &Request, path: &str, writes: bool) -> Outcome<(Token, usize)> {
    let denied = || {
        let why = "HTTP Basic: Access denied. If a password was provided for Git authentication, the password was \
                   incorrect or you're required to use a token instead of a password. If a token was provided, it was \
                   either incorrect, expired, or improperly scoped.";
        Failure::message(401, why)
    };
    let token = world.authenticate(request.basic_password().as_deref()).map_err(|failure| match failure.status {
        401 => denied(),
        _ => failure,
    })?;
    let may_write = token.has_any(&["api", "write_repository"]);
    require(may_write || token.has_any(&["read_repository"]), denied)?;
    let project = world.project_by_path(path).or_else(|| world.project_by_old_path(path));
    let project = project.filter(|project| world.sees_project(&token.user, *project)).ok_or_else(|| {
        Failure::message(
            404,
            "The project you were looking for could not be found or you don't have permission to view it.",
        )
    })?;
    if writes {
        require(may_write, || Failure::message(403, "You are not allowed to upload code."))?;
        world.check_may_write(&token.user, project)?;
    }
    require(world.reads_code(&token.user, project), || {
        Failure::message(403, "You are not allowed to download code from this project.")
    })?;
    Ok((token, project))
}

fn admit_to_github(world: &World, request: &Request, path: &str, writes: bool) -> Outcome<(Token, usize)> {
    let token = world.authenticate_on_github(request.basic_password().as_deref()).map_err(|failure| {
        let invalid = "Invalid username or token. Password authentication is not supported for Git operations.";
        Failure::message(failure.status, if failure.status == 401 { invalid } else { "Your account is suspended." })
    })?;
    let project = world.project_by_path(path).or_else(|| world.project_by_old_path(path));
    let project = project.filter(|project| world.token_sees(&token, *project));
    let project = project.ok_or_else(|| Failure::message(404, "Repository not found."))?;
    // It speaks of writing also to a token that may not read.
    let access = if writes { Access::Write } else { Access::Read };
    require(world.token_allows(&token, project, "contents", access), || {
        Failure::message(403, "Write access to repository not granted.")
    })?;
    if writes {
        world.check_may_push_to_github(&token.user, project)?;
    }
    Ok((token, project))
}

/// Runs `git http-backend` as a CGI program.
fn backend(repo: &Repo, request: &Request, user: &str, service: &str) -> Outcome<Reply> {
    let header = |name| request.header(name).unwrap_or_default();
    let output = repo
        .git(&["-c", "uploadpack.allowFilter=true", "-c", "uploadpack.allowAnySHA1InWant=true", "http-backend"])
        .env("GIT_PROJECT_ROOT", &repo.dir)
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("PATH_INFO", service)
        .env("REMOTE_USER", user)
        .env("REQUEST_METHOD", &request.method)
        .env("QUERY_STRING", &request.query)
        .env("CONTENT_TYPE", header("content-type"))
        .env("HTTP_CONTENT_ENCODING", header("content-encoding"))
        .env("GIT_PROTOCOL", header("git-protocol"))
        .input(&request.body)
        // When it fails, it has told the client why.
        .output()?
        .stdout;
    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n");
    let end = end.ok_or_else(|| Failure::internal("git http-backend sent no headers"))?;
    let mut reply = Reply { status: 200, headers: Vec::new(), body: output[end + 4..].to_vec() };
    for (name, value) in String::from_utf8_lossy(&output[..end]).lines().filter_map(|line| line.split_once(": ")) {
        match name {
            "Status" => reply.status = value.get(..3).and_then(|code| code.parse().ok()).unwrap_or(500),
            _ => reply.headers.push((name.into(), value.into())),
        }
    }
    Ok(reply)
}

struct Update {
    old: Option<String>,
    new: Option<String>,
    name: String,
}

/// The updates, the client's capabilities, and the pack that follows them.
fn parse_push(mut body: &[u8]) -> Option<(Vec<Update>, String, &[u8])> {
    let (mut updates, mut capabilities) = (Vec::new(), String::new());
    loop {
        let length = usize::from_str_radix(str::from_utf8(body.get(..4)?).ok()?, 16).ok()?;
        if length == 0 {
            return Some((updates, capabilities, &body[4..]));
        }
        let line = str::from_utf8(body.get(4..length)?).ok()?.trim_end();
        body = &body[length..];
        let (command, offered) = line.split_once('\0').unwrap_or((line, ""));
        capabilities.push_str(offered);
        let is_id = |id: &str| id.len() == 40 && id.chars().all(|c| c.is_ascii_hexdigit());
        let id = |id: &str| (id != NO_COMMIT).then(|| id.to_owned());
        match command.split(' ').collect::<Vec<_>>()[..] {
            ["shallow", _] => {}
            [old, new, name] if is_id(old) && is_id(new) => {
                updates.push(Update { old: id(old), new: id(new), name: name.into() })
            }
            _ => return None,
        }
    }
}

fn packet(parts: &[&[u8]]) -> Vec<u8> {
    let data = parts.concat();
    [format!("{:04x}", data.len() + 4).into_bytes(), data].concat()
}

fn receive(world: &mut World, token: &Token, project: usize, body: &[u8]) -> Outcome<Reply> {
    let user = &token.user;
    let (updates, capabilities, pack) = parse_push(body).ok_or_else(|| Failure::message(400, "Malformed push"))?;
    let reply = |body| {
        Reply { status: 200, headers: Vec::new(), body }.header("content-type", "application/x-git-receive-pack-result")
    };
    // Before a large push, git tries its credentials with an empty one.
    if updates.is_empty() {
        return Ok(reply(Vec::new()));
    }
    let repo = world.projects[project].repo.clone();
    if !pack.is_empty() {
        repo.git(&["unpack-objects", "-q"]).input(pack).bytes()?;
    }
    for new in updates.iter().filter_map(|update| update.new.as_ref()) {
        repo.git(&["rev-list", "--objects", "--quiet", new, "--not", "--all"]).bytes()?;
    }

    // Like any pre-receive hook, one refusal stops every update.
    let check = |update: &Update| {
        world.check_push(user, project, &update.name, update.new.as_deref(), Via::Git)?;
        let new = update.new.as_ref().filter(|_| world.is_github());
        new.map_or(Ok(()), |new| world.check_workflow_changes(token, project, new))
    };
    let refusal = updates.iter().find_map(|update| check(update).err());
    let is_stale = |update: &Update| world.ref_value(project, &update.name) != update.old;
    let stale: Vec<_> = updates.iter().map(is_stale).collect();
    let atomic_failure = capabilities.contains("atomic") && stale.contains(&true);
    let mut report = packet(&[b"unpack ok\n"]);
    let speaker = if world.is_github() { "" } else { "GitLab: " };
    let mut message = refusal.as_ref().map(|refusal| format!("{speaker}{}\n", refusal.text())).unwrap_or_default();
    for (Update { new, name, .. }, stale) in updates.iter().zip(stale) {
        let line = if let Some(refusal) = &refusal {
            format!("ng {name} {}\n", refusal.body["reason"].as_str().unwrap_or("pre-receive hook declined"))
        } else if stale || atomic_failure {
            format!("ng {name} failed to update ref\n")
        } else if let Err(failure) = world.move_ref(user, project, name, new.as_deref(), false) {
            // Git's own reason, such as a branch that is in the way of the name, reaches the client.
            message += &format!("error: {}\n", failure.text());
            format!("ng {name} failed to update ref\n")
        } else {
            format!("ok {name}\n")
        };
        report.extend(packet(&[line.as_bytes()]));
    }
    report.extend(b"0000");
    if !capabilities.contains("side-band-64k") {
        return Ok(reply(report));
    }
    let band = |number: u8, data: &[u8]| data.chunks(60_000).flat_map(|chunk| packet(&[&[number], chunk])).collect();
    Ok(reply([band(2, message.as_bytes()), band(1, &report), b"0000".to_vec()].concat()))
}
