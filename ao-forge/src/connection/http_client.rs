//! Builds the HTTP client. It uses neither the process's default TLS provider nor its proxy
//! variables.

use std::{sync::Arc, time::Duration};

use ao_core::{Environment, Result};
use reqwest::{
    Client, NoProxy, Proxy, Url,
    header::{ACCEPT, HeaderMap, HeaderValue},
    redirect::Policy,
};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::{errors::failed, remote_url::is_loopback};

pub(super) const TIME_LIMIT: Duration = Duration::from_secs(30);

pub(crate) fn build(root: &Url, env: &Environment) -> Result<Client> {
    let cannot = |error: &dyn std::error::Error| {
        failed(format!("cannot set up https: {error}"))
            .hint("check that the system's CA certificates are installed")
    };
    let mut headers = HeaderMap::new();
    // On older Enterprise Servers, `mergeStateStatus` is a preview that must be asked for.
    let accepted = "application/json, application/vnd.github.merge-info-preview+json";
    headers.insert(ACCEPT, HeaderValue::from_static(accepted));
    // GitHub has an old and a new format of ids. They are stored, so always ask for the new one.
    headers.insert("x-github-next-global-id", HeaderValue::from_static("1"));
    let mut builder = Client::builder()
        .tls_backend_preconfigured(tls(root).map_err(|error| cannot(&error))?)
        .user_agent(concat!("ao/", env!("CARGO_PKG_VERSION")))
        .default_headers(headers)
        .redirect(Policy::none())
        .timeout(TIME_LIMIT)
        .no_proxy();
    if let Some(proxy) = proxy(root, env)? {
        builder = builder.proxy(proxy);
    }
    builder.build().map_err(|error| cannot(&error))
}

fn tls(root: &Url) -> Result<ClientConfig, rustls::Error> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is a light build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let config = match root.scheme() {
        "https" => config.with_platform_verifier()?,
        _ => config.with_root_certificates(RootCertStore::empty()),
    };
    Ok(config.with_no_client_auth())
}

fn proxy(root: &Url, env: &Environment) -> Result<Option<Proxy>> {
    let first =
        |names: &[&str]| names.iter().find_map(|name| env.get(name).filter(|v| !v.is_empty()));
    let address = first(&["https_proxy", "HTTPS_PROXY"]).filter(|_| !is_loopback(root));
    let Some(address) = address else { return Ok(None) };
    let proxy = Proxy::https(address).map_err(|_| {
        failed("HTTPS_PROXY is not a URL".into())
            .hint("write it like http://proxy.example.com:3128")
    })?;
    Ok(Some(proxy.no_proxy(first(&["no_proxy", "NO_PROXY"]).and_then(NoProxy::from_string))))
}
