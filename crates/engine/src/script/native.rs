//! The pure functions that the shims borrow from Rust.

use rquickjs::{Ctx, Function, Object};
use serde_json::json;
use sha2::{Digest, Sha256};
use url::{Url, quirks};

/// The object that `js/state.js` calls `Native`.
pub fn functions<'js>(ctx: &Ctx<'js>) -> rquickjs::Result<Object<'js>> {
    let functions = Object::new(ctx.clone())?;
    functions.set("url", Function::new(ctx.clone(), url_parts)?)?;
    functions.set("sha256", Function::new(ctx.clone(), |text: String| hex::encode(Sha256::digest(text)))?)?;
    Ok(functions)
}

/// A URL's parts as JSON, after setting `part` if it names one. As on the web, a value that does not fit is ignored.
fn url_parts(url: String, base: Option<String>, part: String, value: String) -> Option<String> {
    let base = base.as_deref().map(Url::parse).transpose().ok()?;
    let mut url = Url::options().base_url(base.as_ref()).parse(&url).ok()?;
    match part.as_str() {
        "protocol" => _ = quirks::set_protocol(&mut url, &value),
        "username" => _ = quirks::set_username(&mut url, &value),
        "password" => _ = quirks::set_password(&mut url, &value),
        "host" => _ = quirks::set_host(&mut url, &value),
        "hostname" => _ = quirks::set_hostname(&mut url, &value),
        "port" => _ = quirks::set_port(&mut url, &value),
        "pathname" => quirks::set_pathname(&mut url, &value),
        "search" => quirks::set_search(&mut url, &value),
        "hash" => quirks::set_hash(&mut url, &value),
        _ => {}
    }
    let parts = json!({
        "href": quirks::href(&url),
        "origin": quirks::origin(&url),
        "protocol": quirks::protocol(&url),
        "username": quirks::username(&url),
        "password": quirks::password(&url),
        "host": quirks::host(&url),
        "hostname": quirks::hostname(&url),
        "port": quirks::port(&url),
        "pathname": quirks::pathname(&url),
        "search": quirks::search(&url),
        "hash": quirks::hash(&url),
    });
    Some(parts.to_string())
}
