//! Sending queries, telling their errors apart, and reading lists to their end.

use ao_core::{Error, Result};
use reqwest::Method;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    GitHub,
    query::{self, List},
    wire::Page,
};
use crate::connection::{PAGE_LIMIT, failed};

#[derive(Deserialize)]
struct Envelope {
    #[serde(default)]
    data: Value,
    #[serde(default)]
    errors: Vec<Complaint>,
}

#[derive(Deserialize)]
struct Complaint {
    #[serde(rename = "type")]
    kind: Option<String>,
    message: String,
    #[serde(default)]
    path: Vec<Value>,
}

impl Complaint {
    /// The repo, or a number in it, does not exist. Deeper down, a hole would spoil the answer.
    fn is_absence(&self) -> bool {
        self.kind.as_deref() == Some("NOT_FOUND") && matches!(self.path.len(), 1 | 2)
    }

    fn is_rate_limit(&self) -> bool {
        self.kind.as_deref().is_some_and(|kind| kind.starts_with("RATE_LIMIT"))
            || self.kind.is_none() && self.message.contains("rate limit")
    }
}

impl GitHub {
    /// The data, in which what does not exist is null. `refused` words any other error.
    pub(super) async fn post(
        &self,
        query: String,
        refused: impl FnOnce(&str) -> Error,
    ) -> Result<Value> {
        let body = json!({ "query": query });
        let reply =
            self.connection.send(Method::POST, &self.endpoints.graphql, Some(&body)).await?;
        let Envelope { data, errors } = self.connection.json(&reply)?;
        if errors.iter().any(Complaint::is_rate_limit) {
            return Err(self.connection.limited(&reply));
        }
        match errors.iter().find(|error| !error.is_absence()) {
            Some(error) => Err(refused(&reply.quote(&error.message))),
            None if data.is_object() => Ok(data),
            None => Err(self.connection.bad_reply("it holds no data")),
        }
    }

    pub(super) async fn query(&self, query: String) -> Result<Value> {
        let refused = |reason: &str| {
            failed(format!("{} did not answer in full: {reason}", self.connection.address))
                .hint("if it lasts, check that the token may read pull requests, checks and issues")
        };
        self.post(query, refused).await
    }

    /// One field of an answer. It must be there, if only as null.
    pub(super) fn field<T: DeserializeOwned>(&self, object: &Value, name: &str) -> Result<T> {
        let value =
            object.get(name).ok_or_else(|| self.connection.bad_reply("a part is missing"))?;
        T::deserialize(value).map_err(|_| self.connection.bad_reply("a part is malformed"))
    }

    /// Adds the later pages of the list that `owner_id` has.
    pub(super) async fn complete<T: DeserializeOwned>(
        &self,
        page: &mut Page<T>,
        list: &List,
        owner_id: &str,
    ) -> Result<()> {
        for _ in 0..PAGE_LIMIT {
            if !page.page_info.has_next_page {
                return Ok(());
            }
            let cursor = page.page_info.end_cursor.as_deref();
            let cursor = cursor.ok_or_else(|| self.connection.bad_reply("a list was cut off"))?;
            let data =
                self.query(query::pages(list, [(owner_id, Some(cursor))].into_iter())).await?;
            let next: Page<T> = self.field(&data[query::alias(0)], "page")?;
            page.nodes.extend(next.nodes);
            page.page_info = next.page_info;
        }
        Err(self.connection.bad_reply(&format!("a list has over {PAGE_LIMIT} pages")))
    }
}
