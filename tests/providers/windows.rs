//! Conversations that outgrow the model.

use super::*;

async fn is_compacted(service: Service, script: Script) -> Bench {
    let bench = Bench::new(service, script).await;
    bench.run().await.succeeds();
    let answered = bench.statuses().into_iter().filter(|status| *status == 200).count();
    assert!(bench.has_compacted() && bench.spent("input_tokens").len() == answered, "{service:?}");
    bench
}

#[tokio::test]
async fn each_formats_overflow_leads_to_a_compaction_whose_call_is_counted() {
    for service in [CHAT, RESPONSES, BEDROCK, OLLAMA] {
        is_compacted(service, long_work().window(14_000)).await;
    }
}

#[tokio::test]
async fn xais_overflow_leads_to_a_compaction() {
    is_compacted(Service("xai", "grok-5", "/v1"), long_work().window(14_000)).await;
}

#[tokio::test]
async fn tgis_overflow_leads_to_a_compaction_though_it_counts_the_output_limit() {
    is_compacted(Service("openai", "tgi", "/v1"), long_work().window(16_000)).await;
}

#[tokio::test]
async fn a_request_over_the_rate_limits_size_leads_to_a_compaction_and_not_to_waiting() {
    let bench = is_compacted(CHAT, long_work().tokens_per_minute(14_000)).await;
    assert!(bench.statuses().contains(&429) && !json!(bench.entries("notice")).to_string().contains("Asking again"));
}

#[tokio::test]
async fn ollama_is_given_a_window_and_so_keeps_the_task() {
    let bench = Bench::new(OLLAMA, long_work()).await;
    bench.run().await.succeeds();
    assert!(bench.model.requests().iter().all(|request| request.body["options"]["num_ctx"] == 32_768));
}

#[tokio::test]
async fn with_the_window_set_no_request_is_too_long() {
    for service in [CHAT, OLLAMA] {
        let bench =
            Bench::with(service, long_work().window(12_000), "api_key_env: MODEL_KEY, context_window: 12k").await;
        bench.run().await.succeeds();
        assert!(bench.has_compacted() && bench.statuses().iter().all(|status| *status == 200), "{service:?}");
    }
}

#[tokio::test]
async fn a_first_message_that_is_too_large_fails_at_once_with_the_cause() {
    for script in [work([done()]).window(8000), work([done()]).tokens_per_minute(8000)] {
        let bench = Bench::new(CHAT, script).await;
        let said = bench.run_with(&["--args", r#"{"words": 50000}"#]).await.fails_with(1);
        assert!(said.contains("the first message and the tools alone") && said.contains("8000"), "{said}");
        assert_eq!(bench.statuses().len(), 1);
    }
}

#[tokio::test]
async fn with_the_window_set_a_first_message_is_cut_to_fit() {
    let bench = Bench::with(CHAT, work([done()]).window(8000), "api_key_env: MODEL_KEY, context_window: 8000").await;
    bench.run_with(&["--args", r#"{"words": 50000}"#]).await.succeeds();
    assert_eq!(bench.statuses(), [200]);
}

#[tokio::test]
async fn a_request_that_fits_is_not_failed_or_compacted_for_the_default_output_limit() {
    let script = || work([Turn::bash("yes | head -2000"), done()]);
    for (service, script, words) in [
        (RESPONSES, script().tokens_per_minute(30_000), 8000),
        (Service("openai", "tgi", "/v1"), script().window(32_768), 16_000),
    ] {
        let bench = Bench::new(service, script).await;
        bench.run_with(&["--args", &json!({"words": words}).to_string()]).await.succeeds();
        assert_eq!(bench.entries("notice"), [] as [Value; 0], "{service:?}");
    }
}
