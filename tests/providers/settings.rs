//! Choosing a model, and `aoc doctor` on it.

use pinard_sim::Latch;

use super::*;
use crate::world::{Plan, World};

#[tokio::test]
async fn no_default_model_is_retired() {
    for Service(provider, id, path) in [CLAUDE, GEMINI, RESPONSES] {
        let bench = Bench::new(Service(provider, "", path), work([done()])).await;
        bench.run().await.succeeds();
        assert_eq!(bench.model.requests()[0].model, id);
    }
}

#[tokio::test]
async fn a_retired_model_names_the_setting() {
    for service in [Service("anthropic", "claude-sonnet-4-5", ""), Service("gemini", "gemini-2.5-pro", "/v1beta")] {
        let ran = Bench::new(service, work([done()])).await.run().await;
        assert!(ran.code != 0 && ran.stderr.contains("name another in models.worker.id"), "{ran:#?}");
    }
}

#[tokio::test]
async fn a_model_that_needs_responses_says_how_to_get_them_at_a_base_url() {
    let ran = Bench::new(Service("openai", "gpt-6.2-sol", "/v1"), work([done()])).await.run().await;
    assert!(
        ran.code != 0 && ran.stderr.contains("Set models.provider") && ran.stderr.contains("openai_resp"),
        "{ran:#?}"
    );
}

#[tokio::test]
async fn the_effort_and_the_output_limit_reach_each_format() {
    for (service, effort, limit) in [
        (CHAT, "/reasoning_effort", "/max_tokens"),
        (OPEN_ROUTER, "/reasoning/effort", "/max_tokens"),
        (RESPONSES, "/reasoning/effort", "/max_output_tokens"),
        (CLAUDE, "/output_config/effort", "/max_tokens"),
        (GEMINI, "/generationConfig/thinkingConfig/thinkingLevel", "/generationConfig/maxOutputTokens"),
        (BEDROCK, "/additionalModelRequestFields/output_config/effort", "/inferenceConfig/maxTokens"),
        (OLLAMA, "/think", "/options/num_predict"),
    ] {
        let settings = "api_key_env: MODEL_KEY, reasoning_effort: low, max_output_tokens: 5k";
        let bench = Bench::with(service, work([done()]), settings).await;
        bench.run().await.succeeds();
        let body = &bench.model.requests()[0].body;
        assert_eq!(json!([body.pointer(effort), body.pointer(limit)]), json!(["low", 5000]), "{service:?}");
    }
}

#[tokio::test]
async fn without_a_vignoble_the_settings_come_from_variables() {
    let mut bench = Bench::new(CHAT, work([done()])).await;
    bench.home.variables.remove("AOC_CONFIG");
    bench.home.set("OPENAI_API_KEY", bench.model.api_key());
    bench.home.set("OPENAI_BASE_URL", &bench.model.base_url());
    bench.home.set("PINARD_MODEL_PROVIDER", "openai_resp");
    bench.home.set("PINARD_CONTEXT_WINDOW", "40k");
    bench.home.set("PINARD_REASONING_EFFORT", "much");
    assert!(bench.run().await.fails_with(2).contains("PINARD_REASONING_EFFORT: unknown variant `much`"));
    bench.home.set("PINARD_REASONING_EFFORT", "high");
    bench.run().await.succeeds();
    let body = &bench.model.requests()[0].body;
    assert_eq!(json!([body["reasoning"]["effort"], body["max_output_tokens"]]), json!(["high", 10_000]));
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused() {
    for (settings, problem) in [
        ("context_window: 100", "1024 tokens or more"),
        ("max_output_tokens: 0", "16 tokens or more"),
        ("context_window: 8k, max_output_tokens: 8k", "less than the context window"),
        ("reasoning_effort: much", "medium"),
        ("idle_timeout: 0s", "more than 0"),
    ] {
        let said = Bench::with(CHAT, Script::new(), settings).await.run().await.fails_with(2);
        assert!(said.contains(problem), "{said}");
    }
}

#[tokio::test]
async fn a_token_for_vertex_is_renewed_when_it_has_expired() {
    let latch = Latch::new();
    let script = work([Turn::bash("true").held_by(&latch), Turn::bash("true"), done()]);
    let mut bench = Bench::with(VERTEX_GEMINI, script, "").await;
    bench.home.write("../token", bench.model.api_key());
    bench.home.set("VERTEX_API_KEY", bench.model.api_key());
    bench.home.set("VERTEX_TOKEN_COMMAND", "echo >>~/asked; cat ~/token");
    let expire = async {
        latch.reached().await;
        bench.model.renew_key("the-next-token");
        bench.home.write("../token", "the-next-token\n");
        latch.release();
    };
    tokio::join!(bench.run(), expire).0.succeeds();
    assert_eq!((bench.statuses(), bench.home.read("../asked").len()), (vec![200, 401, 200, 200], 2));
}

#[tokio::test]
async fn a_fixed_token_for_vertex_that_has_expired_names_the_remedy() {
    let bench = Bench::new(VERTEX_CLAUDE, work([done()])).await;
    bench.model.renew_key("the-next-token");
    let ran = bench.run().await;
    assert!(ran.code != 0 && ran.stderr.contains("set VERTEX_TOKEN_COMMAND"), "{ran:#?}");
}

#[tokio::test]
async fn doctor_fails_a_model_that_does_not_call_its_tool() {
    for (turn, cause) in [
        (Turn::say("OK"), r#"did not call the tool that it was asked to call (it said "OK")"#),
        (Turn::bash("ls"), "did not call the tool"),
        (done().refused(), "declined to answer (content_filter)"),
    ] {
        let world = World::not_started(Plan { script: Script::new().task("doctor", [turn]), ..Plan::default() }).await;
        let ran = world.aoc(&["doctor"]).await;
        assert!(ran.code == 1 && ran.stdout.contains(cause), "{ran:#?}");
    }
}
