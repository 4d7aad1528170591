//! What people can do only on Gitea's web pages.

use reqwest::{RequestBuilder, Response};

use super::server::{PASSWORD, Server};

/// Somebody who has signed in.
pub struct Browser<'a> {
    server: &'a Server,
    cookies: Vec<(String, String)>,
}

impl<'a> Browser<'a> {
    pub async fn sign_in(server: &'a Server, who: &str) -> Self {
        let mut browser = Self { server, cookies: vec![] };
        browser.get("user/login").await;
        browser.post("user/login", &[("user_name", who), ("password", PASSWORD)]).await;
        browser.get("user/settings").await;
        browser
    }

    pub async fn post(&mut self, page: &str, fields: &[(&str, &str)]) {
        let csrf = self.cookies.iter().find(|(name, _)| name == "_csrf").map_or("", |(_, value)| value);
        let form = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .append_pair("_csrf", csrf)
            .finish();
        let request = self.server.http.post(format!("{}/{page}", self.server.url)).body(form);
        let status = self.send(request.header("content-type", "application/x-www-form-urlencoded")).await.status();
        assert!(status.as_u16() < 400, "POST {page}: {status}");
    }

    pub async fn get(&mut self, page: &str) -> String {
        self.send(self.server.http.get(format!("{}/{page}", self.server.url))).await.text().await.unwrap()
    }

    async fn send(&mut self, request: RequestBuilder) -> Response {
        let cookies: Vec<_> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let response = request.header("cookie", cookies.join("; ")).send().await.unwrap();
        for header in response.headers().get_all("set-cookie") {
            let (name, value) = header.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.retain(|(known, _)| known != name);
            self.cookies.push((name.into(), value.into()));
        }
        response
    }
}
