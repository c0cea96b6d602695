//! Which servers to trust: those of the system's store, and those of the user's own file.

use crate::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use rustls_platform_verifier::Verifier;
use std::{path::Path, sync::Arc};
use tokio_rustls::TlsConnector;

pub(super) fn connector(ca_file: Option<&Path>) -> Result<TlsConnector> {
    let own = ca_file.map(certificates_in).transpose()?.unwrap_or_default();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let unusable = |error: rustls::Error| Error::Setup(format!("{error}; check the certificates to trust"));
    let usual = Verifier::new_with_extra_roots(own.clone(), provider.clone()).map_err(unusable)?;
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let verifier = Arc::new(WithSelfSigned { usual, own });
    let mut config = builder
        .map_err(unusable)?
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

fn certificates_in(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let problem =
        |cause: String| Error::Setup(format!("cannot read certificates from {}: {cause}", file.display()));
    let text = std::fs::read(file).map_err(|error| problem(error.to_string()))?;
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let read = CertificateDer::pem_slice_iter(text).collect::<Result<Vec<_>, _>>().ok();
    read.filter(|all| !all.is_empty()).ok_or_else(|| problem("it holds none in PEM form".into()))
}

/// The usual checks refuse a server whose certificate is its own CA, as `openssl req -x509` makes it.
#[derive(Debug)]
struct WithSelfSigned {
    usual: Verifier,
    own: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for WithSelfSigned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if !self.own.contains(certificate) {
            return self.usual.verify_server_cert(certificate, chain, name, ocsp, now);
        }
        rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
