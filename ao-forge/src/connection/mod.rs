//! Sends requests to one forge: adds the token, obeys rate limits, and words the errors.

pub(crate) mod http_client;
mod rate_limit;
mod reply;

use std::{error::Error as _, sync::Arc};

use ao_core::{Environment, Error, ErrorCode, Result};
use reqwest::{Client, Method, Response, StatusCode, Url, header::AUTHORIZATION};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;

pub(crate) use self::reply::Reply;
use self::{http_client::TIME_LIMIT, rate_limit::RateLimit};
use crate::{
    errors::failed,
    remote_url::{authority, is_loopback},
    token::TokenSource,
};

const SIZE_LIMIT: usize = 32 << 20;
const REDIRECT_LIMIT: usize = 5;
/// How much of the end of a download is kept.
const TAIL: usize = 256 << 10;
/// The longest list that is read, in pages.
pub(crate) const PAGE_LIMIT: usize = 100;

/// One host, with its token.
#[derive(Clone)]
pub(crate) struct Connection {
    pub(crate) root: Url,
    /// The host, as errors and `ForgeRepo` name it.
    pub(crate) address: String,
    env: Arc<Environment>,
    tokens: Arc<TokenSource>,
    rate_limit: Arc<RateLimit>,
    /// Built at the first request. It is locked during each request, so they go one at a time.
    client: Arc<Mutex<Option<Client>>>,
}

impl Connection {
    pub(crate) fn new(root: Url, env: Arc<Environment>, tokens: TokenSource) -> Self {
        let (address, tokens) = (authority(&root), Arc::new(tokens));
        Self { root, address, env, tokens, rate_limit: Arc::default(), client: Arc::default() }
    }

    /// The same connection, for an API whose rate limit the host counts separately.
    pub(crate) fn with_own_rate_limit(&self) -> Self {
        Self { rate_limit: Arc::default(), ..self.clone() }
    }

    /// Sends a request with the token, and follows redirects within the same origin. A rate limit
    /// or a refused token is an error; any other status is for the caller to judge.
    pub(crate) async fn send(
        &self,
        method: Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let mut url = Url::parse(url).map_err(|_| self.bad_reply("it named an invalid address"))?;
        self.rate_limit.check(&self.address)?;
        let mut slot = self.client.lock().await;
        let client = self.client(&mut slot).await?;
        let token = self.tokens.find().await?;
        for _ in 0..=REDIRECT_LIMIT {
            // A request that was ahead in the queue may have hit the limit.
            self.rate_limit.check(&self.address)?;
            let mut request = client.request(method.clone(), url.clone());
            if let Some(body) = body {
                request = request.json(body);
            }
            let request = request.header(AUTHORIZATION, token.header()?);
            let response = request.send().await.map_err(|error| self.unreachable(error))?;
            let (status, headers) = (response.status(), response.headers().clone());
            tracing::debug!(host = self.address, %method, path = url.path(), %status, "forge request");
            let body = self.read(response, SIZE_LIMIT).await?;
            let reply = Reply { status, headers, body, token: token.clone() };
            self.check_access(&reply)?;
            match reply.redirect(&url).filter(|next| next.origin() == url.origin()) {
                Some(next) if method == Method::GET => url = next,
                _ => return Ok(reply),
            }
        }
        Err(self.bad_reply("it redirects without end"))
    }

    /// The end of the file at `url`, which may redirect to a storage server. That gets no token.
    pub(crate) async fn download_tail(&self, url: &str) -> Result<Vec<u8>> {
        let reply = self.send(Method::GET, url, None).await?;
        if reply.status == StatusCode::OK {
            return Ok(reply.body);
        }
        let is_safe = |link: &Url| match is_loopback(link) {
            true => is_loopback(&self.root),
            false => link.scheme() == "https",
        };
        let link = reply.redirect(&self.root).filter(is_safe);
        let link = link.ok_or_else(|| self.status_error(&reply))?;
        let client = self.client(&mut *self.client.lock().await).await?;
        let response = client.get(link).send().await.and_then(Response::error_for_status);
        self.read(response.map_err(|error| self.unreachable(error))?, TAIL).await
    }

    /// The body of a successful reply.
    pub(crate) fn json<T: DeserializeOwned>(&self, reply: &Reply) -> Result<T> {
        if !reply.status.is_success() {
            return Err(self.status_error(reply));
        }
        serde_json::from_slice(&reply.body).map_err(|error| match error {
            _ if error.is_eof() => self.bad_reply("it was cut off"),
            _ if error.is_syntax() => self.bad_reply("it is not JSON"),
            _ => self.bad_reply(&reply.quote(&error.to_string())),
        })
    }

    /// Pauses requests for as long as the reply asks, and returns the error that says so.
    pub(crate) fn limited(&self, reply: &Reply) -> Error {
        self.rate_limit.begin(reply, &self.address)
    }

    pub(crate) fn bad_reply(&self, fault: &str) -> Error {
        failed(format!("cannot use the reply of {}: {fault}", self.address))
            .hint("if it lasts, check the host's kind and url under [forges], and any proxy")
    }

    pub(crate) fn status_error(&self, reply: &Reply) -> Error {
        let hint = match reply.status.as_u16() {
            300..=399 => {
                "the token is not sent on; set the host's url under [forges] to its new address"
            }
            403 => "give the token access to the repo, its pull requests and its issues",
            404 => {
                "check the host's kind and url under [forges], and that the token may read the repo"
            }
            500.. => "the fault is the forge's; try again later",
            _ => "check the host's kind and url under [forges]",
        };
        failed(format!("{} answered {}", self.address, reply.reason())).hint(hint)
    }

    /// Fails on a refused token or a rate limit.
    fn check_access(&self, reply: &Reply) -> Result<()> {
        if reply.status == StatusCode::UNAUTHORIZED {
            self.tokens.forget();
            let message = format!("{} refused the token from {}", self.address, reply.token.origin);
            return Err(
                failed(message).hint(format!("it may have expired: {}", self.tokens.advice()))
            );
        }
        if rate_limit::is_limit(reply) {
            return Err(self.limited(reply));
        }
        self.rate_limit.pause_if_used_up(reply);
        Ok(())
    }

    async fn client(&self, slot: &mut Option<Client>) -> Result<Client> {
        if let Some(client) = slot {
            return Ok(client.clone());
        }
        let (root, env) = (self.root.clone(), self.env.clone());
        // It reads the system's certificates from disk.
        let built = tokio::task::spawn_blocking(move || http_client::build(&root, &env)).await;
        let client =
            built.map_err(|error| Error::new(ErrorCode::Internal, error.to_string()))??;
        Ok(slot.insert(client).clone())
    }

    /// Reads the whole body, and keeps at least its last `keep` bytes.
    async fn read(&self, mut response: Response, keep: usize) -> Result<Vec<u8>> {
        let (mut body, mut size) = (Vec::new(), 0);
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            size += chunk.len();
            if size > SIZE_LIMIT {
                return Err(self.bad_reply(&format!("it is over {} MiB", SIZE_LIMIT >> 20)));
            }
            body.extend_from_slice(&chunk);
            if body.len() > 2 * keep {
                body.drain(..body.len() - keep);
            }
        }
        Ok(body)
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        // A download's URL is itself a secret.
        let error = error.without_url();
        let cause = match std::iter::successors(error.source(), |&cause| cause.source()).last() {
            _ if error.is_timeout() => format!("it took over {} seconds", TIME_LIMIT.as_secs()),
            Some(cause) => cause.to_string(),
            None => error.to_string(),
        };
        failed(format!("no whole answer came from {}: {cause}", self.address))
            .hint("check the network, and the host's url under [forges]")
    }
}
