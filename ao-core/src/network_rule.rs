//! The addresses that a sandbox may reach.

use std::{fmt, net::IpAddr};

use serde::{Deserialize, Serialize};

/// A host, or with `*.` all below one, at one port or at any: `pypi.org`, `*.example.com`, `localhost:5432`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct NetworkRule {
    name: String,
    port: Option<u16>,
}

impl NetworkRule {
    /// The rule for the host and port of a URL.
    pub fn of_url(url: &str) -> Option<Self> {
        let (scheme, rest) = url.trim().split_once("://")?;
        let authority = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
        let mut rule = Self::try_from(authority.to_owned()).ok()?;
        rule.port.get_or_insert(if scheme == "http" { 80 } else { 443 });
        Some(rule)
    }

    /// The rule that a person would write for this address, if it is a host's.
    pub fn for_address(name: &str, port: u16) -> Option<Self> {
        let mut rule = Self::try_from(name.to_owned()).ok().filter(|_| !name.contains('*'))?;
        rule.port = (rule.loopback().is_some() || ![80, 443].contains(&port)).then_some(port);
        Some(rule)
    }

    /// Whether it covers this host and port. An IPv6 address is in brackets.
    pub fn allows(&self, name: &str, port: u16) -> bool {
        let name = name.trim_end_matches('.').to_ascii_lowercase();
        let is_named = match self.name.strip_prefix('*') {
            Some(ending) => name.ends_with(ending),
            None => name == self.name,
        };
        is_named && self.port.is_none_or(|own| own == port)
    }

    /// Its port, if it names one.
    pub fn port(&self) -> Option<u16> {
        self.port
    }

    /// Its address, if that is on this machine.
    pub fn loopback(&self) -> Option<IpAddr> {
        let name = if self.name == "localhost" { "127.0.0.1" } else { &self.name };
        name.trim_matches(['[', ']']).parse().ok().filter(IpAddr::is_loopback)
    }
}

impl TryFrom<String> for NetworkRule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mistake = || {
            format!(
                "{text:?} is not a host such as \"pypi.org\", \"*.example.com\" or \"localhost:5432\""
            )
        };
        let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((name, port)) => (name, Some(port.parse().map_err(|_| mistake())?)),
            None => (&*text, None),
        };
        let name = name.trim_end_matches('.').to_ascii_lowercase();
        let is_label = |label: &str| {
            !label.is_empty()
                && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let is_host = match name.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            Some(address) => address.parse::<IpAddr>().is_ok(),
            None => {
                name.len() < 256
                    && name.strip_prefix("*.").unwrap_or(&name).split('.').all(is_label)
            }
        };
        if is_host { Ok(Self { name, port }) } else { Err(mistake()) }
    }
}

impl fmt::Display for NetworkRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl From<NetworkRule> for String {
    fn from(rule: NetworkRule) -> Self {
        rule.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(text: &str) -> NetworkRule {
        text.to_owned().try_into().unwrap()
    }

    #[test]
    fn a_rule_covers_its_own_host_and_no_lookalike() {
        assert!(rule("PyPI.org").allows("pypi.ORG.", 8443));
        assert!(rule("*.example.com").allows("a.b.example.com", 443));
        assert!(rule("[::1]:80").allows("[::1]", 80));
        for name in ["example.com", "badexample.com", "a.example.com.test"] {
            assert!(!rule("*.example.com").allows(name, 443), "{name}");
        }
        assert!(!rule("pypi.org").allows("files.pypi.org", 443));
        assert!(!rule("localhost:5432").allows("localhost", 22));
    }

    #[test]
    fn only_a_host_is_a_rule() {
        for text in ["", "*", "https://pypi.org", "pypi.org/simple", "a b", "a:70000", "a\"b"] {
            assert!(NetworkRule::try_from(text.to_owned()).is_err(), "{text}");
        }
        assert_eq!(NetworkRule::of_url("https://me:pw@llm.test/v1"), Some(rule("llm.test:443")));
        assert_eq!(NetworkRule::of_url("http://[::1]:81?x"), Some(rule("[::1]:81")));
        assert_eq!(NetworkRule::for_address("localhost", 80), Some(rule("localhost:80")));
        assert_eq!(NetworkRule::for_address("pypi.org", 443), Some(rule("pypi.org")));
    }
}
