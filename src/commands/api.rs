//! `aoc api`

use pinard_types::{ApiReply, ApiRequest, BrokerRequest};
use serde_json::{Map, Value};

use crate::{
    failure::{Failure, Outcome},
    inside, output,
};

#[derive(clap::Args)]
pub struct Args {
    /// What follows /api/v4/ on GitLab, /api/v1/ on Gitea, or the API's address on GitHub, such as `graphql`
    path: String,
    /// By default GET, or POST if there is a field
    #[arg(short = 'X', long)]
    method: Option<String>,
    /// A parameter; it may be given several times
    #[arg(short, long = "field", value_name = "KEY=VALUE", value_parser = field)]
    fields: Vec<(String, String)>,
}

impl Args {
    pub(super) async fn run(self) -> Outcome {
        let outside =
            || Failure::usage("`aoc api` works only in a task's shell; elsewhere, use the forge's own client");
        let sockets = inside::socket_folder().ok_or_else(outside)?;
        let ApiReply { status, body } = inside::request(&sockets, BrokerRequest::Api(self.request())).await?;
        match body {
            _ if status >= 400 => {
                let said = body["message"].as_str().map_or_else(|| body.to_string(), str::to_owned);
                return Err(Failure::failed(format!("{said} (HTTP {status})")));
            }
            // GraphQL answers a refusal with 200.
            _ if let Some(said) = body["errors"][0]["message"].as_str() => return Err(Failure::failed(said)),
            Value::String(text) => output::print(text),
            body => output::print_json(&body),
        }
        Ok(())
    }

    fn request(self) -> ApiRequest {
        let usual = if self.fields.is_empty() { "GET" } else { "POST" };
        let (path, query) = self.path.split_once('?').unwrap_or((&self.path, ""));
        let pairs = url::form_urlencoded::parse(query.as_bytes()).into_owned().chain(self.fields);
        let mut params = Map::new();
        for (key, value) in pairs {
            // A key that is repeated makes a list.
            match params.entry(key.trim_end_matches("[]")).or_insert(Value::Null) {
                slot @ Value::Null => *slot = value.into(),
                Value::Array(list) => list.push(value.into()),
                slot => *slot = [slot.take(), value.into()].into(),
            }
        }
        let path = path.trim_start_matches('/').trim_start_matches("api/v4/").to_owned();
        ApiRequest { method: self.method.map_or(usual.into(), |method| method.to_uppercase()), path, params }
    }
}

fn field(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE")
}
