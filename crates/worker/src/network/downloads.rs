//! Asks an index where it keeps its files, by looking a package up in it as its tool would.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
    sync::LazyLock,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use pinard_types::HostPattern;
use regex::Regex;
use reqwest::{Certificate, Client, NoProxy, Proxy, Response, header::LOCATION, redirect::Policy};
use serde_json::Value;
use url::Url;

use super::indexes::Index;
use crate::home::{Logins, Tool};

const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_REDIRECTS: usize = 5;
const LARGEST_PAGE: usize = 1 << 20;
const REMEMBERED: Duration = Duration::from_hours(1);
/// The same for an index that showed no file, and may have been down.
const REMEMBERED_IN_DOUBT: Duration = Duration::from_mins(1);

#[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
static LINK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?:href\s*=|"tarball"\s*:)\s*["']([^"']+)"#).unwrap());

type Question = (Index, Vec<String>);
static ANSWERS: Mutex<BTreeMap<Question, (Instant, BTreeSet<HostPattern>)>> = Mutex::new(BTreeMap::new());

/// What the machine's tools use to reach their indexes.
pub(super) struct Access<'a> {
    /// Files that may hold certificates.
    pub trusted: Vec<PathBuf>,
    pub logins: &'a Logins,
    /// One that a tool's settings name, with the hosts that go past it.
    pub proxy: Option<(&'a str, &'a str)>,
}

/// The hosts that the index sends a download to. `packages` are npm's names to try.
pub(super) async fn hosts(index: Index, packages: Vec<String>, access: &Access<'_>) -> BTreeSet<HostPattern> {
    let question = (index, packages);
    let (until, mut hosts) = ANSWERS.lock().get(&question).cloned().unwrap_or((Instant::now(), BTreeSet::new()));
    if Instant::now() < until {
        return hosts;
    }
    let Some(client) = client(&question.0.url, access) else { return hosts };
    let mut lookup = Lookup { client, index: &question.0, logins: access.logins, hosts: BTreeSet::new() };
    let has_a_file = matches!(tokio::time::timeout(TIMEOUT, lookup.find_a_file(&question)).await, Ok(Some(())));
    if has_a_file {
        hosts.clear();
    }
    hosts.extend(lookup.hosts);
    ANSWERS
        .lock()
        .insert(question, (Instant::now() + if has_a_file { REMEMBERED } else { REMEMBERED_IN_DOUBT }, hosts.clone()));
    hosts
}

fn client(index: &Url, Access { trusted, proxy, .. }: &Access) -> Option<Client> {
    let certificates = trusted.iter().flat_map(fs::read).flat_map(|pem| Certificate::from_pem_bundle(&pem)).flatten();
    let client = Client::builder().redirect(Policy::none()).user_agent("pinard").tls_certs_merge(certificates);
    let client = match proxy {
        _ if HostPattern::of_url(index)?.is_loopback() => client.no_proxy(),
        Some((proxy, direct)) => client.proxy(Proxy::all(*proxy).ok()?.no_proxy(NoProxy::from_string(direct))),
        None => client,
    };
    client.build().ok()
}

struct Lookup<'a> {
    client: Client,
    index: &'a Index,
    logins: &'a Logins,
    hosts: BTreeSet<HostPattern>,
}

impl Lookup<'_> {
    async fn find_a_file(&mut self, (Index { tool, url, .. }, packages): &Question) -> Option<()> {
        let below = |path: &str| Url::parse(&format!("{}/{path}", url.as_str().trim_end_matches('/'))).ok();
        let file = match tool {
            Tool::Pip | Tool::Uv => match self.link_on(below("pip/")?).await {
                Some(file) => file,
                // A private index lists its projects, and a page of `find-links` its files.
                None => match self.link_on(below("")?).await? {
                    file if [".whl", ".gz", ".zip"].iter().any(|end| file.path().ends_with(end)) => file,
                    project => self.link_on(project).await?,
                },
            },
            Tool::Npm => {
                let mut file = None;
                for name in [&packages[..], &["is-number".into()]].concat() {
                    if file.is_none() {
                        file = self.link_on(below(&name.replace('/', "%2f"))?).await;
                    }
                }
                file?
            }
            Tool::Cargo => {
                let settings: Value = serde_json::from_str(&self.page(below("config.json")?).await?.1).ok()?;
                let template = settings["dl"].as_str()?;
                let template = if template.contains('{') {
                    template.into()
                } else {
                    format!("{template}/{{crate}}/{{version}}/download")
                };
                let markers =
                    [("{crate}", "itoa"), ("{version}", "1.0.0"), ("{prefix}", "it/oa"), ("{lowerprefix}", "it/oa")];
                Url::parse(&markers.iter().fold(template, |url: String, (marker, value)| url.replace(marker, value)))
                    .ok()?
            }
            Tool::Go => below("rsc.io/quote/@v/v1.5.2.zip")?,
            Tool::Maven | Tool::Gradle => below("junit/junit/4.13.2/junit-4.13.2.jar")?,
        };
        self.get(file).await.map(drop)
    }

    /// The last link to a package or to a file.
    async fn link_on(&mut self, url: Url) -> Option<Url> {
        let (url, page) = self.page(url).await?;
        let links = LINK
            .captures_iter(&page)
            .filter_map(|found| url.join(&found[1].replace("&amp;", "&").replace("\\/", "/")).ok());
        let is_a_file = |link: &Url| [".whl", ".gz", ".zip", ".tgz"].iter().any(|end| link.path().ends_with(end));
        links.filter(|link| is_a_file(link) || (link != &url && link.as_str().starts_with(url.as_str()))).last()
    }

    async fn page(&mut self, url: Url) -> Option<(Url, String)> {
        let (mut response, mut page) = (self.get(url).await?, vec![]);
        while page.len() < LARGEST_PAGE
            && let Some(chunk) = response.chunk().await.ok()?
        {
            page.extend(chunk);
        }
        Some((response.url().clone(), String::from_utf8_lossy(&page).into_owned()))
    }

    /// Notes each host on the way.
    async fn get(&mut self, mut url: Url) -> Option<Response> {
        for _ in 0..MOST_REDIRECTS {
            let host = HostPattern::of_url(&url)?;
            if !self.index.shares_a_machine_with(&host) && pinard_proxy::is_local(&host).await {
                return None;
            }
            self.hosts.insert(host);
            let is_the_index = url.origin() == self.index.url.origin();
            if is_the_index {
                url.set_username(self.index.url.username()).and(url.set_password(self.index.url.password())).ok()?;
            }
            // npm's short form has no README, with its links to anywhere.
            let accept = "application/vnd.npm.install-v1+json, text/html;q=0.9, */*;q=0.8";
            let mut request = self.client.get(url.clone()).header("accept", accept);
            if let Some(login) = self.logins.header_for(&url).filter(|_| is_the_index && url.username().is_empty()) {
                request = request.header("authorization", login);
            }
            let response = request.send().await.ok()?;
            match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
                Some(next) => url = url.join(next.to_str().ok()?).ok()?,
                None => return response.error_for_status().ok(),
            }
        }
        None
    }
}
