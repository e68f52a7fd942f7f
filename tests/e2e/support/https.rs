//! TLS on loopback: a server that stands in for a webhook or a kubelet, and a client.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

/// A request that waits for the test to answer it.
pub struct Call {
    pub request_line: String,
    pub token: Option<String>,
    pub body: Value,
    pub answer: mpsc::Sender<Value>,
}

/// Serves with the control plane's certificate in `folder`. Returns the port and the requests.
#[expect(deprecated, reason = "ring is the provider that kube links")]
pub fn serve(folder: &Path) -> (u16, mpsc::Receiver<Call>) {
    let certificate = CertificateDer::from_pem_file(folder.join("server.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap();
    let config = Arc::new(
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap(),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (calls, received) = mpsc::channel();
    std::thread::spawn(move || {
        for socket in listener.incoming() {
            let stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket.unwrap());
            // A client that gives up is its own business.
            let _ = exchange(stream, &calls);
        }
    });
    (port, received)
}

fn exchange(stream: StreamOwned<ServerConnection, TcpStream>, calls: &mpsc::Sender<Call>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length =
        head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let (answer, answered) = mpsc::channel();
    let request_line = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.clone();
    let token = head.iter().find_map(|line| Some(line.split_once(": Bearer ")?.1.to_owned()));
    calls
        .send(Call { request_line, token, body: serde_json::from_slice(&body).unwrap_or_default(), answer })
        .map_err(io::Error::other)?;
    let body = answered.recv().map_err(io::Error::other)?.to_string();
    let head = format!(
        "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\nContent-Length: {}",
        body.len()
    );
    reader.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes())
}

/// The body of a 200 from a server with the certificate in `folder`. Any other answer is an error.
#[expect(deprecated, reason = "ring is the provider that kube links")]
pub fn get(folder: &Path, port: u16, path: &str, token: &str) -> io::Result<String> {
    let socket = TcpStream::connect(("127.0.0.1", port))?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(Duration::from_secs(60)))?;
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(folder.join("ca.crt")).unwrap()).unwrap();
    let config = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let connection = ClientConnection::new(config.into(), "127.0.0.1".try_into().unwrap()).unwrap();
    let (mut stream, mut answer) = (StreamOwned::new(connection, socket), String::new());
    // HTTP/1.0 has no chunks: the body ends with the connection.
    stream.write_all(format!("GET {path} HTTP/1.0\r\nAuthorization: Bearer {token}\r\n\r\n").as_bytes())?;
    stream.read_to_string(&mut answer)?;
    match answer.split_once("\r\n\r\n") {
        Some((head, body)) if head.starts_with("HTTP/1.0 200 ") => Ok(body.into()),
        _ => Err(io::Error::other(answer)),
    }
}
