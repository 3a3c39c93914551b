//! Reads one object or a whole list from Gitea's API.

use ao_core::{Error, Result};
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;

use crate::{
    connection::{Connection, PAGE_LIMIT, Reply},
    errors::failed,
};

pub(super) struct Rest {
    pub(super) connection: Connection,
}

impl Rest {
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

    /// Like [`find`](Self::find), for what the token may lack the scope to read. It is then `None`
    /// too, and `unreadable` says why.
    pub(super) async fn find_if_allowed<T: DeserializeOwned>(
        &self,
        path: &str,
        unreadable: &mut Option<Error>,
    ) -> Result<Option<T>> {
        let reply = self.fetch(path).await?;
        match reply.status {
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::FORBIDDEN => {
                let message = format!("issues and comments cannot be read: {}", reply.reason());
                let hint = "give the token the scopes read:issue and read:user; \
                            pull requests are still watched";
                *unreadable = Some(failed(message).hint(hint));
                Ok(None)
            }
            _ => self.connection.json(&reply).map(Some),
        }
    }

    /// Reads a list to its end, or to the first page with an item that `is_enough`. A server may
    /// make its pages shorter than asked, so a short page is not the end.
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
            let total = reply.number("x-total-count");
            // When an item is removed, another moves back to a page that was read, and is missed.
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
