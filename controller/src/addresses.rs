//! Where agents can find this controller.

use std::net::SocketAddr;

/// More would make a token too long to paste.
const MOST_INTERFACES: usize = 4;
/// Bridges of containers and virtual machines, which other machines cannot reach.
const INNER_INTERFACES: [&str; 5] = ["docker", "br-", "virbr", "cni", "flannel"];

#[derive(Clone)]
pub(crate) struct Addresses {
    pub listening: SocketAddr,
    pub advertised: Vec<String>,
}

impl Addresses {
    /// The host's name comes too, so that agents follow it to a new address.
    pub(crate) fn now(&self) -> Vec<String> {
        if !self.advertised.is_empty() {
            return self.advertised.clone();
        }
        if !self.listening.ip().is_unspecified() {
            return vec![self.listening.to_string()];
        }
        let port = self.listening.port();
        let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter().filter(|interface| {
            let is_inner = INNER_INTERFACES.iter().any(|prefix| interface.name.starts_with(prefix));
            !is_inner
                && !interface.is_loopback()
                && !interface.is_link_local()
                && (interface.ip().is_ipv4() || self.listening.is_ipv6())
        });
        let mut addresses: Vec<_> = interfaces
            .take(MOST_INTERFACES)
            .map(|interface| SocketAddr::new(interface.ip(), port).to_string())
            .collect();
        if addresses.is_empty() {
            addresses.push(format!("localhost:{port}"));
        }
        addresses.extend(sysinfo::System::host_name().ok().map(|name| format!("{name}:{port}")));
        addresses
    }
}
