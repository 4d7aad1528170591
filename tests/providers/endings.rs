//! Replies that are refused, broken or cut off.

use pinard_sim::StreamFault;

use super::*;

#[tokio::test]
async fn a_refused_reply_is_not_carried_out_nor_asked_for_again_and_is_paid_for() {
    let write = || Turn::write("refused.txt", "text");
    for (service, turn, cause) in [
        (Service("anthropic", "scripted", ""), write(), "refusal: cyber: It could enable cyber harm."),
        (GEMINI, write(), "SAFETY"),
        (GEMINI, Turn::say(""), "PROHIBITED_CONTENT"),
        (CHAT, write(), "content_filter"),
        (CHAT, Turn::say("I cannot help with that."), "I cannot help with that."),
        (RESPONSES, write(), "content_filter"),
        (RESPONSES, Turn::say("I cannot help with that."), "I cannot help with that."),
        (BEDROCK, write(), "content_filtered"),
    ] {
        let bench = Bench::new(service, work([turn.refused(), done()])).await;
        let ran = bench.run().await;
        assert!(!bench.home.path("refused.txt").exists(), "{service:?}");
        let said = ran.fails_with(1);
        assert!(said.contains("declined") && said.contains(cause), "{service:?} {said}");
        assert!(bench.statuses() == [200] && matches!(bench.spent("input_tokens")[..], [(100..)]), "{service:?}");
    }
}

async fn is_asked_for_again(fault: StreamFault, cause: &str) {
    for service in FORMATS {
        let script = work([Turn::write("half.txt", "text").broken_by(fault), done()]);
        let timeout = if fault == StreamFault::Silence { "1s" } else { "5m" };
        let bench = Bench::with(service, script, &format!("api_key_env: MODEL_KEY, idle_timeout: {timeout}")).await;
        bench.run().await.succeeds();
        assert!(!bench.home.path("half.txt").exists(), "{service:?}");
        assert!(bench.entries("notice")[0]["text"].as_str().unwrap().contains(cause), "{service:?}");
        let spent = (bench.spent("input_tokens"), bench.spent("output_tokens"));
        assert!(matches!((&spent.0[..], &spent.1[..]), ([(100..), (100..)], [(2..), (2..)])), "{service:?} {spent:?}");
    }
}

#[tokio::test]
async fn a_stream_that_ends_early_is_no_reply_but_is_paid_for() {
    is_asked_for_again(StreamFault::End, "was cut off").await;
}

#[tokio::test]
async fn a_stream_that_ends_in_an_error_is_no_reply_but_is_paid_for() {
    is_asked_for_again(StreamFault::Error, "Overloaded").await;
}

#[tokio::test]
async fn a_stream_that_falls_silent_is_given_up() {
    is_asked_for_again(StreamFault::Silence, "sent nothing for 1 s. If it is only slow, raise models.idle_timeout")
        .await;
}

#[tokio::test]
async fn claude_writes_a_long_file_in_one_streamed_reply() {
    let text = "A line of the file.\n".repeat(5000);
    for service in [BEDROCK, CLAUDE, VERTEX_CLAUDE, OPEN_ROUTER] {
        let bench = Bench::new(service, work([Turn::write("long.txt", &text), done()])).await;
        bench.run().await.succeeds();
        assert!(bench.home.read("long.txt") == text, "{service:?}");
    }
}

#[tokio::test]
async fn an_openai_style_server_gets_an_output_limit() {
    let bench = Bench::new(CHAT, work([Turn::say(&"on and ".repeat(40_000)), done()])).await;
    bench.run().await.succeeds();
    assert_eq!(bench.spent("output_tokens")[0], 32_000);
}

#[tokio::test]
async fn the_usual_output_limit_gives_way_to_the_models_and_one_that_was_set_does_not() {
    let script = || work([Turn::bash("true"), done()]).most_output(8192);
    let bench = Bench::new(CHAT, script()).await;
    bench.run().await.succeeds();
    assert_eq!(bench.statuses(), [400, 400, 200, 200]);

    let ran = Bench::with(CHAT, script(), "api_key_env: MODEL_KEY, max_output_tokens: 9000").await.run().await;
    assert!(ran.code != 0 && ran.stderr.contains("Set models.max_output_tokens"), "{ran:#?}");
}

#[tokio::test]
async fn the_output_limit_is_reported_as_what_it_is() {
    let long = "word ".repeat(200);
    for service in FORMATS {
        let turns = [Turn::write("cut.txt", &long), Turn::say(&long), Turn::write("cut.txt", &long), done()];
        let bench = Bench::with(service, work(turns), "api_key_env: MODEL_KEY, max_output_tokens: 100").await;
        let said = bench.run().await.fails_with(1);
        assert!(said.contains("output limit") && said.contains("models.max_output_tokens"), "{service:?} {said}");
        assert!(!bench.home.path("cut.txt").exists() && bench.spent("input_tokens").len() == 3, "{service:?}");
    }
}
