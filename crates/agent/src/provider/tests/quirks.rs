//! What single servers need.

use super::*;

#[tokio::test]
async fn a_short_stand_in_for_a_key_does_not_garble_a_refusal() {
    let server = Server::answering(400, &[], json!({"error": {"message": "max_tokens is too large"}})).await;
    let error = model("openai", &server.url, Some("x")).complete(&request("m")).await.unwrap_err();
    assert!(error.to_string().contains("Set models.max_output_tokens"), "{error}");
    assert_eq!(server.seen().2["max_tokens"], 1000);
}

#[tokio::test]
async fn a_server_error_about_streaming_is_no_outage() {
    let server = Server::answering(500, &[], json!({"error": {"message": "Cannot use tools with stream"}})).await;
    let error = server.model("openai", "").complete(&request("m")).await.unwrap_err();
    assert!(matches!(error, ModelError::Rejected { .. }), "{error}");
    assert_eq!(server.seen().2["stream"], false);
}

#[tokio::test]
async fn deepseek_behind_another_provider_gets_reasoning_in_each_of_its_turns() {
    let server = Server::answering(200, &[], completion("{}")).await;
    server.model("openai", "").complete(&troubled_request("DeepSeek-V4")).await.unwrap();
    assert_eq!(server.seen().2["messages"][2]["reasoning_content"], " ");
}

#[tokio::test]
async fn fireworks_gets_a_models_full_name_and_github_its_media_type() {
    let server = Server::answering(200, &[], completion("{}")).await;
    for (id, sent) in [("qwen3", "accounts/fireworks/models/qwen3"), ("accounts/me/models/m", "accounts/me/models/m")] {
        server.model("fireworks", "").complete(&request(id)).await.unwrap();
        assert_eq!(server.seen().2["model"], sent);
    }
    server.model("github_copilot", "").complete(&request("m")).await.unwrap();
    assert_eq!(server.seen().1["accept"], "application/vnd.github+json");
}

#[tokio::test]
async fn ollamas_cached_tokens_are_cache_reads() {
    let body = json!({"done": true, "prompt_eval_count": 21, "prompt_eval_cached_count": 17, "eval_count": 40});
    let reply = Server::answering(200, &[], body).await.model("ollama", "").complete(&request("m")).await.unwrap();
    assert_eq!(reply.usage, Usage { cache_read_tokens: 17, ..Usage::new(21, 40) });
}
