//! Parses a git remote's URL into a host and a repo name, and drops its credentials.

use ao_core::{Error, ErrorCode, Result};
use reqwest::Url;

/// A URL that names something on another machine.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct RemoteUrl {
    /// In lower case. It includes the port only for an http(s) URL with a port other than the
    /// default.
    pub(crate) host: String,
    pub(crate) is_web: bool,
    path: String,
}

impl RemoteUrl {
    /// `None` for a local path, or for an address that only a remote helper can read.
    pub(crate) fn parse(text: &str) -> Result<Option<Self>> {
        let text = text.trim();
        let Some((before, after)) = text.split_once(':') else { return Ok(None) };
        let is_for_helper = after.starts_with(':') && !before.contains('[');
        if before.contains('/') || is_for_helper || before.eq_ignore_ascii_case("file") {
            return Ok(None);
        }
        let url = if after.starts_with("//") {
            Url::parse(text)
        } else {
            // scp's form. An IPv6 address has colons of its own.
            let colon = text.find("]:").map_or(before.len(), |bracket| bracket + 1);
            Url::parse(&format!("ssh://{}/{}", &text[..colon], &text[colon + 1..]))
        };
        // An `@` after the host means that a password held `/`, `?` or `#`. The start of that
        // password was then parsed as the host, and must not appear in an error.
        let url = url.ok().filter(|url| url.has_host() && !url.path().contains('@'));
        let url =
            url.filter(|url| !url.as_str().split(['?', '#']).skip(1).any(|s| s.contains('@')));
        let url = url.ok_or_else(malformed)?;
        let is_web = matches!(url.scheme(), "http" | "https");
        let host = if is_web { authority(&url) } else { hostname(&url).to_ascii_lowercase() };
        Ok(Some(Self { host, is_web, path: url.path().to_owned() }))
    }

    /// The repo's `owner/name`, on a forge that is served under the path `root`.
    pub(crate) fn repo_name(&self, root: &str) -> Result<String> {
        let root = format!("{}/", root.trim_end_matches('/'));
        let path = self.path.strip_prefix(&root).filter(|_| self.is_web).unwrap_or(&self.path);
        let mut parts = path.split('/').filter(|part| !part.is_empty());
        let (owner, name) = parts.next().zip(parts.next()).ok_or_else(malformed)?;
        let name = format!("{owner}/{}", name.strip_suffix(".git").unwrap_or(name));
        if is_repo_name(&name) { Ok(name) } else { Err(malformed()) }
    }
}

/// Whether this is an `owner/name` that is safe in a URL's path without escaping.
pub(crate) fn is_repo_name(name: &str) -> bool {
    name.split_once('/').is_some_and(|(owner, name)| is_segment(owner) && is_segment(name))
}

/// Whether this is safe as one segment of a URL's path without escaping.
pub(crate) fn is_segment(part: &str) -> bool {
    !matches!(part, "" | "." | "..")
        && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

pub(crate) fn hostname(url: &Url) -> &str {
    url.host_str().unwrap_or_default()
}

/// The host, with its port if that is not the scheme's own.
pub(crate) fn authority(url: &Url) -> String {
    let host = hostname(url);
    url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = hostname(url).trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

/// The error does not quote the URL, which may hold a password.
fn malformed() -> Error {
    Error::new(ErrorCode::InvalidInput, "the URL does not name a repo")
        .hint("write it like https://github.com/OWNER/REPO; `git remote -v` shows the remotes")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str, root: &str) -> Result<Option<String>> {
        let Some(remote) = RemoteUrl::parse(url)? else { return Ok(None) };
        Ok(Some(format!("{} {}", remote.host, remote.repo_name(root)?)))
    }

    #[test]
    fn every_spelling_of_a_remote_is_understood() {
        for (url, root, expected) in [
            ("https://Example.com/o/r.git", "/", "example.com o/r"),
            ("https://me:secret@example.com:443/o/r/", "/", "example.com o/r"),
            ("https://example.com/o/r/pull/7#top", "/", "example.com o/r"),
            ("http://127.0.0.1:3000/o/r", "/", "127.0.0.1:3000 o/r"),
            ("https://example.com/git/o/r.git", "/git", "example.com o/r"),
            ("https://example.com/gitlike/r.git", "/git", "example.com gitlike/r"),
            ("ssh://git@Example.com:2222/git/r.git", "/git", "example.com git/r"),
            ("git@example.com:o/r.js.git", "/", "example.com o/r.js"),
            ("example.com:/o/r", "/", "example.com o/r"),
            ("git@[::1]:o/r", "/", "[::1] o/r"),
        ] {
            assert_eq!(read(url, root).unwrap().as_deref(), Some(expected), "{url}");
        }
    }

    #[test]
    fn local_paths_are_no_forge() {
        for url in ["", "/srv/r.git", "../r", "./a:b", "file:///srv/r", "ext::ssh x"] {
            assert_eq!(read(url, "/"), Ok(None), "{url}");
        }
    }

    #[test]
    fn a_malformed_url_is_refused_without_being_quoted() {
        for url in [
            "https://me:secret@example.com/o",
            "https://me:secret@/o/r",
            "https://secret/a/b@example.com/o/r",
            "https://secret#a@example.com/o/r",
            "secret:x@example.com:o/r",
            "https://example.com/o/secret%2F..",
        ] {
            assert!(!format!("{:?}", read(url, "/").unwrap_err()).contains("secret"), "{url}");
        }
    }
}
