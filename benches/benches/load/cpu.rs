//! The CPU time of an agent's request through the sidecar, beside nginx as a plain proxy, under `wrk`.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use jsonheal_benches::requests::agent_request;
use jsonheal_benches::{documents, median};
use jsonheal_kit::{Reply, reader};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::Command;

use crate::process::Server;
use crate::{DIALECT, Result, SCRATCH, wire};

const ROUNDS: usize = 5;

pub async fn beside_nginx() -> Result<()> {
    let request = agent_request(0, 20, 13).replace("tool_0", "lookup");
    let query = documents::sentence(&mut fastrand::Rng::with_seed(0), 27);
    let arguments = json!({"query": query, "limit": 5}).to_string();
    let events = Reply::calls(&[&arguments]).events(DIALECT);
    let response: Arc<str> = wire::whole_stream(&events).into();
    let upstream = wire::listen(move |mut connection| {
        let response = response.clone();
        async move {
            loop {
                wire::read_request(&mut connection).await?;
                connection.write_all(response.as_bytes()).await?;
            }
        }
    })?;

    let servers = [Server::sidecar_for(upstream)?, nginx(upstream).await?];
    for server in &servers {
        assert_eq!(call_through(server.address, &request).await?, arguments);
    }
    let script = format!("{SCRATCH}/request.lua");
    std::fs::write(
        &script,
        format!("wrk.method = 'POST'\nwrk.body = [==[{request}]==]\n"),
    )?;
    // They take turns, so that noise falls on both alike.
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (server, times) in servers.iter().zip(&mut times) {
            times.push(cpu_per_request(server, &script).await?);
        }
    }
    let [ours, theirs] = times.map(median);
    println!(
        "CPU for a request of {} KB and a call of {} events: {ours:.0?}, nginx {theirs:.0?}, {:.2} times as much",
        request.len() / 1000,
        events.len(),
        ours.div_duration_f64(theirs)
    );
    Ok(())
}

async fn call_through(address: SocketAddr, body: &str) -> Result<String> {
    let (mut socket, mut response) = (TcpStream::connect(address).await?, Vec::new());
    socket
        .write_all(wire::request("", "", body).as_bytes())
        .await?;
    socket.read_to_end(&mut response).await?;
    let seen = reader::stream(DIALECT, &response).ok_or("an event is not JSON")?;
    Ok(seen.calls().concat())
}

async fn cpu_per_request(server: &Server, script: &str) -> Result<Duration> {
    let url = format!("http://{}/v1/chat/completions", server.address);
    let before = server.cpu_time()?;
    let mut wrk = Command::new("wrk");
    wrk.args(["-t1", "-c16", "-d3s", "-s", script, &url]);
    let output = wrk
        .output()
        .await
        .map_err(|error| format!("wrk: {error}"))?;
    let report = String::from_utf8(output.stdout)?;
    assert!(
        !report.contains("Non-2xx") && !report.contains("errors"),
        "{report}"
    );
    let (start, _) = report
        .split_once(" requests in")
        .ok_or("wrk gave no count")?;
    let requests: u32 = start.rsplit(' ').next().unwrap_or_default().parse()?;
    Ok((server.cpu_time()? - before) / requests)
}

/// Like the sidecar, it keeps connections alive, holds the request in memory, and logs a line for each.
async fn nginx(upstream: SocketAddr) -> Result<Server> {
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path nginx;"));
    let settings = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
        http {{
            access_log /dev/null; client_body_buffer_size 64k; keepalive_requests 1000000; {}
            upstream provider {{ server {upstream}; keepalive 64; keepalive_requests 1000000; }}
            server {{
                listen {address};
                location / {{
                    proxy_pass http://provider; proxy_http_version 1.1; proxy_set_header Connection '';
                    proxy_buffering off; proxy_buffer_size 32k; proxy_buffers 4 32k;
                }}
            }}
        }}",
        temporary.concat()
    );
    std::fs::write(format!("{SCRATCH}/nginx.conf"), settings)?;
    let process = std::process::Command::new("nginx")
        .args(["-p", SCRATCH, "-c", "nginx.conf", "-e", "stderr"])
        .spawn()
        .map_err(|error| format!("nginx: {error}"))?;
    let mut server = Server { process, address };
    while TcpStream::connect(address).await.is_err() {
        assert!(server.process.try_wait()?.is_none(), "nginx did not start");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(server)
}
