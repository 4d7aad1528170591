use super::*;
use crate::{Latch, ModelServer, Script, Status, Turn, Wire};

/// The client's side of one conversation, in OpenAI's chat format or else in Anthropic's.
struct Chat<'a> {
    server: &'a ModelServer,
    wire: Wire,
    body: Value,
}

impl<'a> Chat<'a> {
    fn new(server: &'a ModelServer, wire: Wire, prompt: &str) -> Self {
        let tool = match wire {
            Wire::OpenAi => {
                json!({ "type": "function", "function": { "name": "bash", "parameters": { "type": "object" } } })
            }
            _ => json!({ "name": "bash", "input_schema": { "type": "object" } }),
        };
        let body = json!({
            "model": "m", "max_tokens": 4000, "tools": [tool], "messages": [{ "role": "user", "content": prompt }],
        });
        Self { server, wire, body }
    }

    async fn send_with(&self, key: &str) -> Answer {
        let post = |path| client().post(format!("{}/{path}", self.server.base_url())).json(&self.body);
        Answer::to(match self.wire {
            Wire::OpenAi => post("chat/completions").bearer_auth(key),
            _ => post("messages").header("x-api-key", key).header("anthropic-version", "2023-06-01"),
        })
        .await
    }

    async fn send(&self) -> Answer {
        self.send_with(self.server.api_key()).await
    }

    /// Gives the next tool call, and answers it with `result`.
    async fn call(&mut self, result: &str) -> (String, Value) {
        let reply = self.send().await.body;
        let (name, arguments, said, answer) = if self.wire == Wire::OpenAi {
            let message = &reply["choices"][0]["message"];
            let call = &message["tool_calls"][0];
            let arguments = serde_json::from_str(call["function"]["arguments"].as_str().unwrap()).unwrap();
            let answer = json!({ "role": "tool", "tool_call_id": call["id"], "content": result });
            (&call["function"]["name"], arguments, message.clone(), answer)
        } else {
            let call = &reply["content"][0];
            let answer = json!({
                "role": "user", "content": [{ "type": "tool_result", "tool_use_id": call["id"], "content": result }],
            });
            (&call["name"], call["input"].clone(), json!({ "role": "assistant", "content": [call] }), answer)
        };
        self.body["messages"].as_array_mut().unwrap().extend([said, answer]);
        (name.as_str().unwrap().into(), arguments)
    }

    async fn command(&mut self) -> Value {
        self.call("done").await.1["command"].clone()
    }
}

const WIRES: [Wire; 2] = [Wire::OpenAi, Wire::Anthropic];

#[tokio::test]
async fn a_streamed_reply_carries_the_call_and_the_usage() {
    let server = ModelServer::start(Script::new().task("work", [Turn::bash("ls")])).await.unwrap();
    for (wire, path, arguments, usage) in [
        (Wire::OpenAi, "chat/completions", "/choices/0/delta/tool_calls/0/function/arguments", "/usage/prompt_tokens"),
        (Wire::Anthropic, "messages", "/delta/partial_json", "/usage/output_tokens"),
    ] {
        let mut body = Chat::new(&server, wire, "Task: work").body;
        body["stream"] = true.into();
        if wire == Wire::OpenAi {
            body["stream_options"] = json!({ "include_usage": true });
        }
        let request = client().post(format!("{}/{path}", server.base_url())).json(&body).bearer_auth(server.api_key());
        let request = request.header("x-api-key", server.api_key()).header("anthropic-version", "2023-06-01");
        let text = request.send().await.unwrap().text().await.unwrap();
        let events: Vec<Value> =
            text.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect();
        let first = |pointer| events.iter().find_map(|event| event.pointer(pointer)).unwrap();
        let pieces: String = events.iter().filter_map(|event| event.pointer(arguments)?.as_str()).collect();
        assert_eq!(pieces, r#"{"command":"ls"}"#);
        assert!(first(usage).as_u64() > Some(0));
    }
}

#[tokio::test]
async fn both_wire_formats_play_the_same_script() {
    let echo = Turn::with(|conversation| Turn::submit(json!({ "saw": conversation.last_result() })));
    let server = ModelServer::start(Script::new().task("work", [Turn::bash("ls"), echo])).await.unwrap();
    for wire in WIRES {
        let mut chat = Chat::new(&server, wire, "Hello\nTask: work\n");
        assert_eq!(chat.call("a.txt").await, ("bash".into(), json!({ "command": "ls" })));
        assert_eq!(chat.call("ok").await, ("submit_result".into(), json!({ "saw": "a.txt" })));
        let usage = chat.send().await.body["usage"].clone();
        assert!(usage["prompt_tokens"].as_u64().or(usage["input_tokens"].as_u64()).unwrap() > 50);
    }
    assert_eq!((server.tasks(), server.requests().len()), (vec!["work".into(); 2], 6));
}

#[tokio::test]
async fn what_a_provider_would_refuse_is_refused() {
    let server = ModelServer::start(Script::new().task("work", [Turn::bash("ls")])).await.unwrap();
    for wire in WIRES {
        let mut chat = Chat::new(&server, wire, "Task: work");
        let (status, body) = chat.send_with("wrong").await.pair();
        assert!(
            status == 401
                && (body["error"]["code"] == "invalid_api_key" || body["error"]["type"] == "authentication_error")
        );
        chat.command().await;
        let valid = chat.body.clone();
        let schema =
            if wire == Wire::OpenAi { "/tools/0/function/parameters/type" } else { "/tools/0/input_schema/type" };
        let mut damages = vec![
            ("/messages/2", json!({ "role": "user", "content": "no result" })),
            ("/messages/1", json!({ "role": "assistant", "content": "no call" })),
            ("/messages/0/content", json!("Task: unscripted")),
            ("/model", Value::Null),
            (schema, json!("string")),
        ];
        if wire == Wire::Anthropic {
            damages.extend([("/max_tokens", Value::Null), ("/messages/0/content", json!([]))]);
        }
        for (place, damage) in damages {
            chat.body = valid.clone();
            *chat.body.pointer_mut(place).unwrap() = damage;
            assert_eq!(chat.send().await.status, 400, "{wire:?} {place}");
        }
    }
}

#[tokio::test]
async fn successive_conversations_get_their_own_turns_even_when_they_overlap() {
    let script = Script::new().task("t", ["a1", "a2"].map(Turn::bash)).then("t", ["b1", "b2"].map(Turn::bash));
    let server = ModelServer::start(script).await.unwrap();
    let [mut first, mut second, mut third, mut fourth] = [(); 4].map(|()| Chat::new(&server, Wire::OpenAi, "Task: t"));
    let commands = [first.command().await, second.command().await, first.command().await, third.command().await];
    assert_eq!(commands, ["a1", "b1", "a2", "b1"]);
    server.set_script(Script::new().task("t", [Turn::bash("c1")]));
    assert_eq!(fourth.command().await, "c1");
}

#[tokio::test]
async fn an_error_passes_and_its_retry_is_the_same_conversation() {
    let script = Script::new().task("t", [Turn::error(429, Some(3)), Turn::bash("first")]).then("t", []);
    let server = ModelServer::start(script).await.unwrap();
    let mut chat = Chat::new(&server, Wire::Anthropic, "Task: t");
    let refused = chat.send().await;
    assert_eq!((refused.status, refused.headers["retry-after"].to_str().unwrap()), (429, "3"));
    assert_eq!((chat.command().await, server.tasks().len()), (json!("first"), 1));
}

#[tokio::test]
async fn a_held_turn_waits_for_its_release_and_later_requests_pass() {
    let latch = Latch::new();
    let server = ModelServer::start(Script::new().task("t", [Turn::bash("ls").held_by(&latch)])).await.unwrap();
    let chat = Chat::new(&server, Wire::OpenAi, "Task: t");
    let release = async {
        latch.reached().await;
        assert_eq!(server.requests()[0].status, None);
        latch.release();
    };
    assert_eq!(tokio::join!(chat.send(), release).0.status, 200);
    assert_eq!(chat.send().await.status, 200);
}

/// Plays a task in the clone `w` as an agent would, pushes it, and gives its result.
async fn play(b: &Fixture, server: &ModelServer, prompt: &str) -> Value {
    let mut chat = Chat::new(server, Wire::Anthropic, prompt);
    loop {
        let (name, arguments) = chat.call("done").await;
        let text = |key: &str| arguments[key].as_str().unwrap();
        match name.as_str() {
            "write" => std::fs::write(b.dir.path().join("w").join(text("path")), text("content")).unwrap(),
            "bash" => b.runs(&b.bot, &format!("cd w; {}", text("command"))).await,
            _ => {
                b.runs(&b.bot, "cd w; git commit -am Work; git push origin HEAD:refs/heads/work").await;
                b.gitlab.idle().await;
                return arguments;
            }
        }
    }
}

#[tokio::test]
async fn the_samples_story_passes_locally_fails_in_ci_and_is_fixed() {
    let (b, server) = (Fixture::ce().await, ModelServer::start(sample::script()).await.unwrap());
    b.runs(&b.bot, "git clone $URL w").await;
    play(&b, &server, "Task: implement").await;
    let mr = b.bot.opens_mr(&b.project, "work", "main", "Discount").await.unwrap();
    let jobs = mr.head_pipeline().unwrap().jobs;
    assert_eq!([jobs[0].status, jobs[1].status], [Status::Success, Status::Failed]);
    assert!(jobs[1].trace().contains("README.md does not describe the option --case-discount"));

    play(&b, &server, "Task: fix-pipeline").await;
    assert_eq!(mr.current_pipeline().unwrap().status, Status::Success);
    let file = b.project.file("work", sample::REVIEW_FILE).unwrap();
    assert!(file.lines().nth(sample::REVIEW_LINE as usize - 1).unwrap().contains("--case-discount"));

    let thread =
        b.bob.comments_on_line(&mr, sample::REVIEW_FILE, sample::REVIEW_LINE, sample::REVIEW_COMMENT).await.unwrap();
    let notes = json!([{ "sha": mr.view().sha, "discussion_id": thread.id() }]);
    let result = play(&b, &server, &format!("Task: address-review\n{notes:#}")).await;
    assert_eq!(column(&result["replies"], "discussion_id"), json!([thread.id()]));
    let pipeline = mr.current_pipeline().unwrap();
    assert!(pipeline.status == Status::Success && pipeline.jobs[0].trace().contains("ok: a discount over 100"));
}
