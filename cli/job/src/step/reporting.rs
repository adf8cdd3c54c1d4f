//! The port on which the operator reads a step's report. It sends a password and a newline first.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::StreamExt;
use howdah_operator::step::{PASSWORD_VARIABLE, Report};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

const MAX_CONNECTIONS: usize = 64;
const PATIENCE: Duration = Duration::from_secs(2);

/// Without a password in the environment, it answers nobody.
pub async fn serve(address: &str, report: &Mutex<Report>) -> Result<Infallible> {
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let password = std::env::var(PASSWORD_VARIABLE).ok().filter(|password| !password.is_empty());
    let greeting = password.map(|password| format!("{password}\n"));
    let accepted = futures::stream::repeat(()).then(|()| listener.accept());
    let serving = accepted.for_each_concurrent(MAX_CONNECTIONS, async |accepted| {
        match (accepted, &greeting) {
            // Whoever misses a report asks again.
            (Ok((socket, _)), Some(greeting)) => {
                _ = timeout(PATIENCE, answer(socket, greeting, report)).await;
            }
            (Ok(_), None) => {}
            (Err(_), _) => sleep(PATIENCE).await,
        }
    });
    serving.await;
    unreachable!("connections never run out")
}

async fn answer(mut socket: TcpStream, greeting: &str, report: &Mutex<Report>) -> io::Result<()> {
    let mut heard = vec![0; greeting.len()];
    socket.read_exact(&mut heard).await?;
    if heard.ct_eq(greeting.as_bytes()).into() {
        let json = report.lock().encode();
        socket.write_all(&json).await?;
    }
    Ok(())
}
