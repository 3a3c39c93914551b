//! Reading one thing, or a whole list.

use ao_core::Result;
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;

use super::Gitea;
use crate::connection::{PAGE_LIMIT, Reply, number};

impl Gitea {
    pub(super) fn url(&self, path: &str) -> String {
        format!("{}/api/v1/{path}", self.connection.root.as_str().trim_end_matches('/'))
    }

    pub(super) async fn fetch(&self, path: &str) -> Result<Reply> {
        self.connection.send(Method::GET, &self.url(path), None).await
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.connection.json(&self.fetch(path).await?)
    }

    /// `None` if it does not exist.
    pub(super) async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let reply = self.fetch(path).await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        self.connection.json(&reply).map(Some)
    }

    /// Reads a list to its end, or to the page with an item that `is_enough`. A server may make
    /// its pages shorter than asked, so a short page is not the end.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        is_enough: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let (mut items, mut last_total) = (Vec::new(), None);
        for page in 1..=PAGE_LIMIT {
            let reply = self.fetch(&format!("{path}{separator}limit=50&page={page}")).await?;
            let more: Vec<T> = self.connection.json::<Option<_>>(&reply)?.unwrap_or_default();
            let total = number(&reply.headers, "x-total-count");
            // When an item leaves, another slips back onto a page that was read already.
            if total < last_total {
                return Err(self.connection.bad_reply("a list changed while it was read"));
            }
            last_total = total;
            let is_last = more.is_empty() || more.iter().any(&is_enough);
            items.extend(more);
            if is_last || total.is_some_and(|total| items.len() as u64 >= total) {
                return Ok(items);
            }
        }
        Err(self.connection.bad_reply(&format!("a list has over {PAGE_LIMIT} pages")))
    }
}
