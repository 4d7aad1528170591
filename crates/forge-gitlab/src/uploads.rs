//! The files that people attach to issues and comments.

use percent_encoding::percent_decode_str;

use crate::{ProjectClient, Result, client::encode};

impl ProjectClient {
    /// An upload, by the two parts of its link. None if it has more than `limit` bytes.
    ///
    /// GitLab has had this route since 17.4. It calls every file `application/octet-stream`.
    pub async fn upload(&self, secret: &str, name: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let name = encode(&percent_decode_str(name).decode_utf8_lossy());
        let route = &self.route(format!("uploads/{}/{name}", encode(secret)));
        let read = || async {
            let (mut response, mut bytes) = (self.client.download(route).await?, vec![]);
            if response.content_length().is_some_and(|size| size > limit as u64) {
                return Ok(None);
            }
            while let Some(chunk) = response.chunk().await.map_err(|error| self.client.unreachable(&error))? {
                bytes.extend(chunk);
                if bytes.len() > limit {
                    return Ok(None);
                }
            }
            Ok(Some(bytes))
        };
        self.client.retrying(read).await
    }
}
