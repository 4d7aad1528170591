//! What a provider wants back, and what it caches.

use super::*;

fn three_turns() -> Script {
    work([
        Turn::together([Turn::say("Looking."), Turn::bash("echo a"), Turn::bash("echo b")]),
        Turn::bash("true"),
        done(),
    ])
}

async fn gets_its_reasoning_back(service: Service) -> Bench {
    let bench = Bench::new(service, three_turns()).await;
    bench.run().await.succeeds();
    assert_eq!((bench.statuses(), bench.model.conversations()[0].signatures), (vec![200; 3], 2), "{service:?}");
    bench
}

#[tokio::test]
async fn responses_gets_its_encrypted_reasoning_back_and_stores_nothing() {
    let bench = gets_its_reasoning_back(RESPONSES).await;
    assert!(bench.model.requests().iter().all(|request| request.body["store"] == false));
}

#[tokio::test]
async fn gemini_at_an_openai_style_address_gets_its_extra_content_back() {
    gets_its_reasoning_back(Service("openai", "gemini-3.8-flash", "/v1")).await;
}

#[tokio::test]
async fn deepseek_at_an_openai_style_address_gets_its_reasoning_content_back() {
    let deepseek = Service("openai", "deepseek-v4", "/v1");
    gets_its_reasoning_back(deepseek).await;
    Bench::new(deepseek, work([Turn::say("Hm."), Turn::say(""), done()])).await.run().await.succeeds();
}

#[tokio::test]
async fn gemini_keeps_its_signatures_through_a_compaction() {
    gets_its_reasoning_back(VERTEX_GEMINI).await;
    let bench = Bench::new(GEMINI, long_work().window(14_000)).await;
    bench.run().await.succeeds();
    let last = bench.model.conversations().pop().unwrap();
    assert!(bench.has_compacted() && last.turn > 0 && last.signatures == last.turn, "{last:?}");
}

#[tokio::test]
async fn claude_is_sent_no_thinking_from_before_a_compaction_and_all_from_after_it() {
    for service in [CLAUDE, VERTEX_CLAUDE, BEDROCK, OPEN_ROUTER] {
        let bench = Bench::with(service, long_work(), "api_key_env: MODEL_KEY, context_window: 20k").await;
        bench.run().await.succeeds();
        let last = bench.model.conversations().pop().unwrap();
        assert!(bench.has_compacted() && (1..last.turn).contains(&last.signatures), "{service:?} {}", last.signatures);
        assert!(bench.statuses().iter().all(|status| *status == 200), "{service:?}");
    }
}

#[tokio::test]
async fn claude_goes_on_after_the_provider_has_called_for_a_compaction() {
    let bench = Bench::new(CLAUDE, long_work().window(14_000)).await;
    bench.run().await.succeeds();
    assert!(bench.has_compacted() && !json!(bench.entries("notice")).to_string().contains("different conversation"));
}

/// Each call reads all that the one before wrote, and the figures are parts of the input.
async fn is_cached(service: Service) {
    let bench = gets_its_reasoning_back(service).await;
    let [input, read, written] = ["input_tokens", "cache_read_tokens", "cache_write_tokens"].map(|it| bench.spent(it));
    assert_eq!(read, [0, written[0], written[0] + written[1]], "{service:?}");
    let sent = bench.model.requests().into_iter().map(|request| request.body.to_string().len().div_ceil(4) as u64);
    assert!(written[0] > input[0] * 8 / 10 && sent.eq(input), "{service:?}");
}

#[tokio::test]
async fn claude_and_gpt_are_cached_at_their_makers() {
    is_cached(CLAUDE).await;
    is_cached(RESPONSES).await;
}

#[tokio::test]
async fn claude_is_cached_on_bedrock() {
    is_cached(BEDROCK).await;
}

#[tokio::test]
async fn claude_is_cached_on_vertex() {
    is_cached(VERTEX_CLAUDE).await;
}

#[tokio::test]
async fn claude_is_cached_on_open_router() {
    is_cached(OPEN_ROUTER).await;
}

#[tokio::test]
async fn ollama_gets_each_of_parallel_results() {
    let bench = Bench::new(OLLAMA, three_turns()).await;
    bench.run().await.succeeds();
    let results = &bench.model.conversations()[0].tool_results;
    assert!(results.len() == 3 && results[0].starts_with('a') && results[1].starts_with('b'), "{results:?}");
}
