//! Events on NATS.

use serde_json::Value;

use crate::world::{
    Plan, World,
    fleet::{Nats, password},
};

impl Nats {
    pub(super) async fn client(&self, user: &str) -> async_nats::Client {
        async_nats::ConnectOptions::with_user_and_password(user.into(), password(user))
            .connect(self.url())
            .await
            .unwrap()
    }

    /// The subject, the id and the body of each message in the stream of events.
    async fn events(&self) -> Option<Vec<(String, String, Value)>> {
        let jetstream = async_nats::jetstream::new(self.client("listener").await);
        let (stream, mut events) = (jetstream.get_stream("pinard-work-events").await.ok()?, vec![]);
        for sequence in 1..=stream.cached_info().state.last_sequence {
            let message = stream.get_raw_message(sequence).await.unwrap();
            let id = message.headers.get("Nats-Msg-Id").unwrap().to_string();
            events.push((message.subject.to_string(), id, serde_json::from_slice(&message.payload).unwrap()));
        }
        Some(events)
    }
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn every_event_is_published_once_and_in_order_also_those_of_an_outage_during_which_work_went_on() {
    let mut nats = Nats::start().await;
    let mut world = World::on(&nats, Plan::default(), "").await;
    let issue = world.owners_issue().await;
    let mr = world.green_mr().await;
    nats.kill().await;
    world.kill().await;
    world.start().await;
    world.approve_and_finish(&mr, &issue).await;
    world.aoc(&["notify", "That was all"]).await.succeeds();
    let problem = world.status().await["problems"][0].take();
    assert!(problem.as_str().unwrap().starts_with(&format!("NATS: {} cannot be reached", nats.url())), "{problem}");

    nats.resume().await;
    let logged = world.events().await;
    let published = world.until("the events", async || nats.events().await.filter(|it| it.len() >= logged.len())).await;
    assert_eq!(published.iter().map(|(.., event)| event.clone()).collect::<Vec<_>>(), logged);
    assert!(published.iter().all(|(_, id, event)| event["id"] == **id));
    let subjects: Vec<_> = published.iter().map(|(subject, ..)| subject.as_str()).collect();
    for subject in [
        "pinard.work.issues.issues_new",
        "pinard.work.parcelles.pricing.agents.pricing-swe-1.events.auto_merged",
        "pinard.work.issues.notification",
    ] {
        assert!(subjects.contains(&subject), "{subjects:#?}");
    }
}
