//! Sends GraphQL queries, sorts their errors, and reads lists to their end.

use ao_core::{Error, Result};
use reqwest::Method;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    queries::{self, List, Lookup},
    replies::Page,
};
use crate::{
    connection::{Connection, PAGE_LIMIT},
    errors::failed,
};

/// The lists of 25 sessions, which cost one point. A larger query could run into GitHub's time
/// limit of ten seconds.
const LISTS_PER_QUERY: usize = 128;
const LOOKUPS_PER_QUERY: usize = 128;

/// The fields that a token may be refused while the rest of the reply is still usable.
const OPTIONAL_FIELDS: [&str; 4] = ["statusCheckRollup", "contexts", "parent", "headRepository"];

#[derive(Deserialize)]
pub(super) struct Response {
    /// A part that does not exist, or that the token may not read, is null.
    #[serde(default)]
    pub(super) data: Value,
    #[serde(default)]
    errors: Vec<QueryError>,
}

impl Response {
    /// GitHub's reason, if the token may not read this part of a repo, such as `["a0"]`.
    pub(super) fn forbidden(&self, part: &[&str]) -> Option<&str> {
        let is_inside =
            |error: &&QueryError| error.path.get(1..=part.len()).is_some_and(|it| it == part);
        let error = self.errors.iter().filter(is_inside).find(|error| error.kind == "FORBIDDEN")?;
        Some(&error.message)
    }
}

#[derive(Deserialize)]
struct QueryError {
    #[serde(default, rename = "type")]
    kind: String,
    message: String,
    #[serde(default)]
    path: Vec<Value>,
    #[serde(default)]
    extensions: Value,
}

impl QueryError {
    /// Whether the rest of the reply can be used. A path of two parts names one whole [`Lookup`].
    fn is_harmless(&self) -> bool {
        let is_optional = |field: &Value| OPTIONAL_FIELDS.iter().any(|optional| field == optional);
        match self.kind.as_str() {
            "NOT_FOUND" => matches!(self.path.len(), 1 | 2),
            "FORBIDDEN" => {
                matches!(&self.path[..], [root, _] if root == "node")
                    || self.path.iter().any(is_optional)
            }
            _ => false,
        }
    }

    fn is_rate_limit(&self) -> bool {
        self.kind.starts_with("RATE_LIMIT")
            || self.kind.is_empty() && self.message.contains("rate limit")
    }
}

pub(super) struct GraphQl {
    pub(super) connection: Connection,
    pub(super) url: String,
}

impl GraphQl {
    /// Sends a query or a mutation. `failure` makes an error of GitHub's reason for refusing it.
    pub(super) async fn post(
        &self,
        query: String,
        failure: impl FnOnce(&str) -> Error,
    ) -> Result<Response> {
        let body = json!({ "query": query });
        let reply = self.connection.send(Method::POST, &self.url, Some(&body)).await?;
        let mut response: Response = self.connection.json(&reply)?;
        response.errors.iter_mut().for_each(|error| error.message = reply.quote(&error.message));
        if response.errors.iter().any(QueryError::is_rate_limit) {
            return Err(self.connection.limited(&reply));
        }
        match response.errors.iter().find(|error| !error.is_harmless()) {
            Some(error) if error.extensions["code"] == "undefinedField" => {
                Err(failure(&error.message).hint("Enterprise Server must be 3.15 or later"))
            }
            Some(error) => Err(failure(&error.message)),
            None if response.data.is_object() => Ok(response),
            None => Err(self.connection.bad_reply("it holds no data")),
        }
    }

    pub(super) async fn query(&self, query: String) -> Result<Response> {
        self.post(query, |reason| self.incomplete(reason)).await
    }

    pub(super) fn incomplete(&self, reason: &str) -> Error {
        failed(format!("{} did not answer in full: {reason}", self.connection.address))
            .hint("if it lasts, check that the token may read pull requests and issues")
    }

    /// Reads one field of an object in a reply. The field may be null, but not missing.
    pub(super) fn field<T: DeserializeOwned>(&self, object: &Value, name: &str) -> Result<T> {
        let value =
            object.get(name).ok_or_else(|| self.connection.bad_reply("a part is missing"))?;
        T::deserialize(value).map_err(|_| self.connection.bad_reply("a part is malformed"))
    }

    /// Adds the items of all later pages to the first page of a list.
    pub(super) async fn read_rest<T: DeserializeOwned>(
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
            let query = queries::pages([(list, owner_id, Some(cursor))].into_iter());
            let data = self.query(query).await?.data;
            let next: Page<T> = self.field(&data[queries::alias(0)], list.field)?;
            page.nodes.extend(next.nodes);
            page.page_info = next.page_info;
        }
        Err(self.connection.bad_reply(&format!("a list has over {PAGE_LIMIT} pages")))
    }
}

/// Splits lookups into groups that each fit in one query.
pub(super) fn batches<'a>(lookups: impl IntoIterator<Item = Lookup<'a>>) -> Vec<Vec<Lookup<'a>>> {
    let (mut batches, mut room) = (Vec::<Vec<_>>::new(), 0);
    for lookup in lookups.into_iter().filter(|lookup| lookup.is_valid()) {
        match batches.last_mut() {
            Some(batch) if lookup.lists() <= room && batch.len() < LOOKUPS_PER_QUERY => {
                batch.push(lookup);
            }
            _ => {
                batches.push(vec![lookup]);
                room = LISTS_PER_QUERY;
            }
        }
        room -= lookup.lists();
    }
    batches
}
