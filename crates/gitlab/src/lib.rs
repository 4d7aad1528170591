//! Speaks GitLab's REST API: paging, retries and safe text.
