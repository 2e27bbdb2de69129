//! A server in a process of its own, and what `/proc` says of it.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::{BINARY, Result};

/// `/proc` counts time in hundredths of a second.
const TICK: Duration = Duration::from_millis(10);

pub struct Server {
    pub process: Child,
    pub address: SocketAddr,
}

impl Server {
    pub fn sidecar_for(upstream: SocketAddr) -> Result<Self> {
        Self::sidecar(&["--upstream", &format!("http://{upstream}/v1")])
    }

    pub fn sidecar(arguments: &[&str]) -> Result<Self> {
        let mut process = Command::new(BINARY)
            .args(["serve", "--listen", "127.0.0.1:0"])
            .args(arguments)
            .env_clear()
            .stderr(Stdio::piped())
            .spawn()?;
        let log = BufReader::new(process.stderr.take().ok_or("no log")?);
        let mut log = log.lines().map_while(|line| line.ok());
        let address = log.find_map(|line| {
            line.parse::<Value>().ok()?["address"]
                .as_str()?
                .parse()
                .ok()
        });
        std::thread::spawn(move || log.count());
        Ok(Self {
            process,
            address: address.ok_or("the sidecar did not start")?,
        })
    }

    pub fn resident_megabytes(&self) -> Result<usize> {
        self.megabytes("VmRSS:")
    }

    pub fn peak_megabytes(&self) -> Result<usize> {
        self.megabytes("VmHWM:")
    }

    fn megabytes(&self, field: &str) -> Result<usize> {
        let status = std::fs::read_to_string(self.path("status"))?;
        let (_, rest) = status.split_once(field).ok_or("no such field")?;
        let kilobytes = rest.split_whitespace().next().unwrap_or_default();
        Ok(kilobytes.parse::<usize>()? >> 10)
    }

    pub fn descriptors(&self) -> Result<usize> {
        Ok(std::fs::read_dir(self.path("fd"))?.count())
    }

    /// The time that all its threads have run, the kernel's share included.
    pub fn cpu_time(&self) -> Result<Duration> {
        let stat = std::fs::read_to_string(self.path("stat"))?;
        let fields: Vec<_> = stat.split(' ').collect();
        let (user, system): (u32, u32) = (fields[13].parse()?, fields[14].parse()?);
        Ok(TICK * (user + system))
    }

    pub fn reload(&self) -> Result<()> {
        let kill = format!("kill -HUP {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status()?.success());
        Ok(())
    }

    fn path(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.process.id())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
