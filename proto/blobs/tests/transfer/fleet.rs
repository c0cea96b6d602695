//! A relay on loopback with mutual TLS over gRPC and QUIC, and agents for it. The benchmark uses it too.

use futures::FutureExt;
use llmfleet_artifacts::{Environment, Library, LocalWeights};
use llmfleet_blobs::{Allow, CurrentRoute, Operator, PrepareError, QuicRoute, Relay, Supplier};
use llmfleet_common::{Home, MachineId, ModelFacts, Origin, ProgressSink, Sha256, WeightFile, Weights};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use std::collections::HashMap;
use std::net::{SocketAddr, UdpSocket};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Once};
use tempfile::TempDir;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Identity, Server, ServerTlsConfig};

const SERVER_NAME: &str = "controller";

#[derive(Default)]
pub(crate) struct Roster {
    /// By certificate. One with no machine is the operator's.
    members: HashMap<Vec<u8>, Option<(MachineId, CancellationToken)>>,
    pub jobs: HashMap<MachineId, Weights>,
}

pub(crate) struct Fleet {
    pub folder: TempDir,
    pub library: Library,
    pub roster: Arc<Mutex<Roster>>,
    pub grpc: SocketAddr,
    pub quic: SocketAddr,
    authority: CertifiedIssuer<'static, KeyPair>,
    servers: JoinSet<()>,
}

pub(crate) struct Agent {
    pub id: MachineId,
    pub home: Home,
    pub library: Library,
    pub supplier: Supplier,
    pub revoked: CancellationToken,
    roster: Arc<Mutex<Roster>>,
}

/// Where the tests of packages put their channel.
pub(crate) fn channel_folder() -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("blobs-channel")
}

impl Fleet {
    pub(crate) fn start(hub_url: &str) -> Self {
        static SET_UP: Once = Once::new();
        // SAFETY: every thread passes here before it does anything that reads the environment.
        SET_UP.call_once(|| unsafe {
            std::env::set_var("LLMFLEET_HOST_LOCK", concat!(env!("CARGO_TARGET_TMPDIR"), "/blobs.lock"));
            std::env::set_var("LLMFLEET_CONDA_CHANNEL", channel_folder());
        });
        let folder = tempfile::tempdir().unwrap();
        let environment = Environment { hub_url: hub_url.into(), ..Environment::default() };
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let mut fleet = Self {
            library: Library::with_environment(&Home::new(folder.path().join("controller")), environment),
            folder,
            roster: Arc::default(),
            grpc: ([127, 0, 0, 1], 0).into(),
            quic: ([127, 0, 0, 1], 0).into(),
            authority: CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap(),
            servers: JoinSet::new(),
        };
        fleet.serve();
        fleet
    }

    pub(crate) fn home(&self, name: &str) -> Home {
        Home::new(self.folder.path().join(name))
    }

    /// Starts a new relay on new ports, and stops the last one.
    pub(crate) fn serve(&mut self) {
        let roster = self.roster.clone();
        let allow: Allow = Arc::new(move |machine| {
            std::future::ready(roster.lock().unwrap().jobs.get(&machine).cloned().into_iter().collect())
                .boxed()
        });
        let relay = Relay::new(&self.home("controller"), self.library.clone(), allow);
        let (certificate, key) = self.issue(SERVER_NAME);
        let tls = ServerTlsConfig::new()
            .identity(Identity::from_pem(certificate.pem(), key.serialize_pem()))
            .client_ca_root(Certificate::from_pem(self.authority.pem()));
        let roster = self.roster.clone();
        let mark = move |mut request: tonic::Request<()>| {
            match roster.lock().unwrap().members.get(&*request.peer_certs().unwrap()[0]) {
                Some(Some((machine, revoked))) if !revoked.is_cancelled() => {
                    _ = request.extensions_mut().insert(*machine);
                }
                Some(None) => _ = request.extensions_mut().insert(Operator),
                _ => {}
            }
            Ok(request)
        };
        let listener = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap().with_nodelay(Some(true));
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        (self.grpc, self.quic) = (listener.local_addr().unwrap(), socket.local_addr().unwrap());
        let service = tonic::service::interceptor::InterceptedService::new(relay.service(), mark);
        let grpc = Server::builder().tls_config(tls).unwrap().serve_with_incoming(service, listener);

        let verifier = WebPkiClientVerifier::builder_with_provider(self.roots(), provider()).build().unwrap();
        let tls = rustls::ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(verifier)
            .with_single_cert(vec![certificate.der().clone()], private(&key))
            .unwrap();
        let roster = self.roster.clone();
        let admit =
            move |certificate: &CertificateDer| roster.lock().unwrap().members.get(&**certificate)?.clone();
        let quic = relay.serve_quic(socket, tls, admit);
        self.servers = JoinSet::new();
        self.servers.spawn(async { grpc.await.unwrap() });
        self.servers.spawn(async { quic.await.unwrap() });
    }

    pub(crate) fn operator(&self) -> Channel {
        let (certificate, key) = self.issue("operator");
        self.roster.lock().unwrap().members.insert(certificate.der().to_vec(), None);
        self.channel(self.grpc, &certificate, &key)
    }

    /// It knows no hub, and has an Ollama store in `ollama` under its home.
    pub(crate) fn agent_at(&self, name: &str, grpc: SocketAddr, quic: Option<SocketAddr>) -> Agent {
        let (id, revoked, home) = (MachineId::generate(), CancellationToken::new(), self.home(name));
        let (certificate, key) = self.issue(name);
        self.roster.lock().unwrap().members.insert(certificate.der().to_vec(), Some((id, revoked.clone())));
        let tls = rustls::ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(self.roots())
            .with_client_auth_cert(vec![certificate.der().clone()], private(&key))
            .unwrap();
        let route = quic.map(|address| -> CurrentRoute {
            let route = QuicRoute { address: address.to_string(), server_name: SERVER_NAME.into(), tls };
            Arc::new(move || Some(route.clone()))
        });
        let ollama_stores = vec![home.root().join("ollama")];
        let environment = Environment { hub_url: String::new(), ollama_stores, ..Environment::default() };
        let library = Library::with_environment(&home, environment);
        let supplier = Supplier::new(self.channel(grpc, &certificate, &key), route, library.clone());
        Agent { id, home, library, supplier, revoked, roster: self.roster.clone() }
    }

    fn channel(&self, address: SocketAddr, certificate: &rcgen::Certificate, key: &KeyPair) -> Channel {
        let tls = ClientTlsConfig::new()
            .domain_name(SERVER_NAME)
            .ca_certificate(Certificate::from_pem(self.authority.pem()))
            .identity(Identity::from_pem(certificate.pem(), key.serialize_pem()));
        Channel::from_shared(format!("https://{address}")).unwrap().tls_config(tls).unwrap().connect_lazy()
    }

    fn issue(&self, name: &str) -> (rcgen::Certificate, KeyPair) {
        let (mut params, key) =
            (CertificateParams::new([name.into()]).unwrap(), KeyPair::generate().unwrap());
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        (params.signed_by(&key, &self.authority).unwrap(), key)
    }

    fn roots(&self) -> Arc<rustls::RootCertStore> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(self.authority.der().clone()).unwrap();
        Arc::new(roots)
    }
}

impl Agent {
    pub(crate) fn lease(&self, weights: &Weights) {
        self.roster.lock().unwrap().jobs.insert(self.id, weights.clone());
    }

    /// Takes the job and gets its weights, with no way to build them.
    pub(crate) async fn get(
        &self,
        weights: &Weights,
        progress: &ProgressSink,
    ) -> Result<LocalWeights, PrepareError<String>> {
        self.lease(weights);
        self.supplier.prepare(weights, progress, || async { Err("it was asked to build".into()) }).await
    }
}

pub(crate) fn weights_of(name: &str, bytes: u64, sha256: Sha256, origin: Origin) -> Weights {
    let file = WeightFile { name: name.into(), bytes, sha256: Some(sha256.clone()), git_sha1: None, origin };
    Weights {
        id: sha256,
        files: vec![file],
        build: None,
        required_sha256: None,
        facts: ModelFacts::default(),
    }
}

pub(crate) fn quiet() -> ProgressSink {
    Arc::new(|_| {})
}

fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

fn private(key: &KeyPair) -> PrivateKeyDer<'static> {
    key.serialize_der().try_into().unwrap()
}
