//! The sandbox's only way out: an HTTP proxy that connects to the allowed addresses.

use std::{io, time::Duration};

use ao_core::{NetworkRule, rules::confinement};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::TcpStream,
};

use super::spec::Spec;
use crate::wire::Stream;

const LONGEST_HEAD: u64 = 64 << 10;
const CONNECT_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Proxy<'a>(pub(super) &'a Spec);

impl Proxy<'_> {
    fn rules(&self) -> impl Iterator<Item = NetworkRule> {
        let own = std::fs::read(&self.0.network)
            .ok()
            .and_then(|json| serde_json::from_slice::<Vec<_>>(&json).ok());
        own.into_iter().flatten().chain(self.0.hosts.iter().cloned())
    }

    /// Connects a stream to an address of this machine that the settings name.
    pub(super) async fn serve_loopback(
        &self,
        mut stream: Stream,
        rule: &NetworkRule,
    ) -> io::Result<()> {
        let address =
            rule.loopback().zip(rule.port()).filter(|_| self.rules().any(|it| it == *rule));
        let mut server =
            TcpStream::connect(address.ok_or(io::ErrorKind::PermissionDenied)?).await?;
        server.set_nodelay(true)?;
        copy_bidirectional(&mut stream, &mut server).await.map(drop)
    }

    /// Serves one request, which is a `CONNECT` or has a whole URL. `refused` is told of an address that is not allowed.
    pub(super) async fn serve(
        &self,
        stream: Stream,
        refused: impl AsyncFnOnce(NetworkRule),
    ) -> io::Result<()> {
        let mut client = BufReader::new(stream);
        let head = read_head(&mut client).await?;
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).map_err(io::Error::other)?;
        let uri: Uri = request.path.unwrap_or_default().parse().map_err(io::Error::other)?;
        let (host, port) = (uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80));
        let Some(address) = NetworkRule::for_address(host, port) else {
            return answer(
                &mut client,
                "400 Bad Request",
                "this is a proxy, and that request names no host",
            )
            .await;
        };
        if !self.rules().any(|rule| rule.allows(host, port)) {
            let words = confinement::refused(&address).join("; ");
            refused(address).await;
            return answer(&mut client, "403 Forbidden", &words).await;
        }
        let is_tunnel = request.method == Some("CONNECT");
        let connecting = tokio::time::timeout(CONNECT_LIMIT, self.connect(host, port, is_tunnel));
        let mut server = match connecting.await.map_err(io::Error::from).flatten() {
            Ok(server) => server,
            Err(error) => {
                return answer(&mut client, "502 Bad Gateway", &format!("{address}: {error}"))
                    .await;
            }
        };
        if is_tunnel {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        } else {
            server.write_all(&for_server(&request, &uri)).await?;
        }
        copy_bidirectional(&mut client, &mut server).await.map(drop)
    }

    /// The user's own proxy is only ever asked for a tunnel, so that nothing later can name another host to it.
    async fn connect(
        &self,
        host: &str,
        port: u16,
        is_tunnel: bool,
    ) -> io::Result<BufReader<TcpStream>> {
        let variable = |name: &str| {
            self.0
                .proxies
                .get(name)
                .or(self.0.proxies.get(&name.to_uppercase()))
                .unwrap_or_default()
        };
        let proxies = Matcher::builder()
            .http(variable("http_proxy"))
            .https(variable("https_proxy"))
            .no(variable("no_proxy"));
        let target = format!("{}://{host}:{port}", if is_tunnel { "https" } else { "http" });
        let proxy = proxies.build().intercept(&target.parse().map_err(io::Error::other)?);
        let first = proxy
            .as_ref()
            .map(|it| (it.uri().host().unwrap_or_default(), it.uri().port_u16().unwrap_or(80)));
        let (first_host, first_port) = first.unwrap_or((host, port));
        let mut server = BufReader::new(
            TcpStream::connect((first_host.trim_matches(['[', ']']), first_port)).await?,
        );
        server.get_ref().set_nodelay(true)?;
        if let Some(proxy) = proxy {
            let login = proxy
                .basic_auth()
                .and_then(|it| it.to_str().ok())
                .map(|it| format!("Proxy-Authorization: {it}\r\n"));
            let request = format!(
                "CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{}\r\n",
                login.unwrap_or_default()
            );
            server.write_all(request.as_bytes()).await?;
            if read_head(&mut server).await?.split(|it| *it == b' ').nth(1) != Some(b"200") {
                return Err(io::Error::other("your own proxy has refused it"));
            }
        }
        Ok(server)
    }
}

/// The lines up to the first empty one.
async fn read_head(stream: &mut BufReader<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let (mut start, mut head) = (stream.take(LONGEST_HEAD), Vec::new());
    while !head.ends_with(b"\r\n\r\n") {
        if start.read_until(b'\n', &mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// The request as its server expects it. The connection is closed after it, since the next may be for another.
fn for_server(request: &httparse::Request<'_, '_>, uri: &Uri) -> Vec<u8> {
    let path = uri.path_and_query().map_or("/", |it| it.as_str());
    let mut head =
        format!("{} {path} HTTP/1.1\r\nConnection: close\r\n", request.method.unwrap_or_default())
            .into_bytes();
    for header in request.headers.iter() {
        let name = header.name.to_ascii_lowercase();
        if name != "connection" && !name.starts_with("proxy-") {
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    [&head[..], b"\r\n"].concat()
}

async fn answer(client: &mut BufReader<Stream>, status: &str, words: &str) -> io::Result<()> {
    let reply = format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{words}\n",
        words.len() + 1
    );
    client.write_all(reply.as_bytes()).await?;
    client.shutdown().await
}
