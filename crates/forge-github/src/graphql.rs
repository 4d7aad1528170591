//! GitHub's GraphQL API, which has what REST lacks: edits, threads and the merge queue.

use pinard_forge::{Error, ErrorKind, Result};
use reqwest::Method;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::client::Client;

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    data: Value,
    #[serde(default)]
    errors: Vec<Problem>,
}

#[derive(Deserialize)]
struct Problem {
    #[serde(rename = "type")]
    kind: Option<String>,
    message: String,
    #[serde(default)]
    path: Vec<Value>,
}

impl Problem {
    fn into_error(self) -> Error {
        let kind = match self.kind.as_deref() {
            Some("RATE_LIMITED" | "RATE_LIMIT") => ErrorKind::RateLimited,
            Some("NOT_FOUND") => ErrorKind::NotFound,
            Some("INSUFFICIENT_SCOPES") => ErrorKind::MissingPermission,
            Some("FORBIDDEN") if self.message.contains("not accessible by") => ErrorKind::MissingPermission,
            Some("FORBIDDEN") => ErrorKind::Forbidden,
            Some("SERVICE_UNAVAILABLE" | "INTERNAL") => ErrorKind::Unavailable,
            _ if self.message.starts_with("Something went wrong") => ErrorKind::Unavailable,
            _ => ErrorKind::Refused,
        };
        Error { forge: Some("GitHub"), ..Error::new(kind, format!("GitHub answered a query with: {}", self.message)) }
    }
}

impl Client {
    /// Gives what the answer's data has at that JSON pointer, with every page of its `lists`. The query has a variable
    /// for the cursor of each, by the list's own name.
    pub(crate) async fn query<T: DeserializeOwned>(
        &self,
        query: &str,
        mut variables: Value,
        pointer: &str,
        lists: &[&str],
    ) -> Result<T> {
        let mut whole = Value::Null;
        loop {
            let mut data = self.http.retrying(|| self.ask(query, &variables)).await?;
            let mut page = data
                .pointer_mut(pointer)
                .map(Value::take)
                .filter(Value::is_object)
                .ok_or_else(|| Error::new(ErrorKind::NotFound, "GitHub does not show what was asked for"))?;
            let mut goes_on = false;
            for &list in lists {
                let Some(part) = page.get_mut(list).filter(|part| part.is_object()) else { continue };
                goes_on |= part["pageInfo"]["hasNextPage"] == true;
                if let cursor @ Value::String(_) = &part["pageInfo"]["endCursor"] {
                    variables[list] = cursor.clone();
                }
                if let (Some(Value::Array(all)), Value::Array(more)) =
                    (whole.pointer_mut(&format!("/{list}/nodes")), &mut part["nodes"])
                {
                    all.append(more);
                }
            }
            if whole.is_null() {
                whole = page;
            }
            if !goes_on {
                return serde_json::from_value(whole).map_err(|error| self.http.garbled("/graphql", &error));
            }
        }
    }

    /// Makes one change, once.
    pub(crate) async fn mutate(&self, mutation: &str, variables: Value) -> Result<()> {
        self.wait_to_write().await;
        self.ask(mutation, &variables).await.map(drop)
    }

    async fn ask(&self, query: &str, variables: &Value) -> Result<Value> {
        let (body, route) = (json!({"query": query, "variables": variables}), self.shared.graphql);
        let response = self.send_to(Method::POST, route, Some(&body), None).await?;
        let response = self.checked(&Method::POST, route, response).await?;
        let headers = response.headers().clone();
        let Answer { data, errors } = self.http.json(route, response).await?;
        // Whom a review was asked of may be a team, which few tokens may read.
        match errors.into_iter().find(|it| !it.path.contains(&json!("requestedReviewer"))).map(Problem::into_error) {
            Some(error) if error.kind == ErrorKind::RateLimited => {
                self.pause(&headers);
                Err(error)
            }
            Some(error) => Err(error),
            None => Ok(data),
        }
    }
}
