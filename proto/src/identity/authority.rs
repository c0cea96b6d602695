//! The controller's own certificate authority.

use super::{Error, SERVER_NAME, tls};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use llmfleet_common::{FileContext, Sha256};
use llmfleet_files::write_secret;
use rcgen::{
    BasicConstraints, CertificateParams, CertificateSigningRequestParams, DnType, ExtendedKeyUsagePurpose,
    IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::server::ParsedCertificate;
use std::path::Path;

const AUTHORITY_DAYS: i64 = 40 * 365;
const MEMBER_DAYS: i64 = 365;
const RENEW_AFTER_DAYS: u32 = 120;
/// Allows for a machine whose clock is behind.
const BACKDATED_DAYS: i64 = 30;

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate: CertificateDer<'static>,
}

pub struct Issued {
    pub certificate: CertificateDer<'static>,
    pub key: Sha256,
    /// A duration, since clocks differ.
    pub renew_after_s: u32,
}

fn days_from_now(days: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(24 * days)
}

fn params(name: &str, days: i64) -> CertificateParams {
    let midnight = |days| {
        let date = days_from_now(days).to_zoned_datetime(TimeZone::UTC).date();
        rcgen::date_time_ymd(date.year().into(), date.month().unsigned_abs(), date.day().unsigned_abs())
    };
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = (midnight(-BACKDATED_DAYS), midnight(days));
    params
}

/// What a member is known by: the hash of its certificate's public key.
pub fn key_id(certificate: &CertificateDer) -> Result<Sha256, rustls::Error> {
    Ok(Sha256::of(ParsedCertificate::try_from(certificate)?.subject_public_key_info()))
}

impl Authority {
    /// The file holds the certificate and its key, and is made if it is not there.
    pub fn open(path: &Path) -> Result<Self, Error> {
        if !path.exists() {
            let (key, mut params) = (KeyPair::generate()?, params("llmfleet authority", AUTHORITY_DAYS));
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
            write_secret(path, (params.self_signed(&key)?.pem() + &key.serialize_pem()).as_bytes())?;
        }
        let pem = std::fs::read(path).on_file("read", path)?;
        let read = || {
            let certificate = CertificateDer::from_pem_slice(&pem).ok()?;
            let key = KeyPair::try_from(&PrivateKeyDer::from_pem_slice(&pem).ok()?).ok()?;
            Some(Self { issuer: Issuer::from_ca_cert_der(&certificate, key).ok()?, certificate })
        };
        read().ok_or_else(|| Error::Damaged {
            path: path.into(),
            remedy: "restore a backup, or delete it and invite every machine again",
        })
    }

    pub fn fingerprint(&self) -> Sha256 {
        Sha256::of(&self.certificate)
    }

    /// Its name is fixed, so that the controller's address can change.
    pub fn server_config(&self) -> Result<rustls::ServerConfig, Error> {
        let (key, mut params) = (KeyPair::generate()?, params(SERVER_NAME, AUTHORITY_DAYS / 4));
        params.subject_alt_names = vec![rcgen::SanType::DnsName(SERVER_NAME.try_into()?)];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let certificate = params.signed_by(&key, &self.issuer)?.der().clone();
        Ok(tls::server_config(certificate, key.into(), self.certificate.clone())?)
    }

    /// Takes nothing from the request but its public key.
    pub fn issue(&self, request: &[u8]) -> Result<Issued, Error> {
        let request = CertificateSigningRequestParams::from_der(&request.into())?;
        let mut params = params("llmfleet member", MEMBER_DAYS);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        let certificate = params.signed_by(&request.public_key, &self.issuer)?.der().clone();
        Ok(Issued { key: key_id(&certificate)?, certificate, renew_after_s: RENEW_AFTER_DAYS * 24 * 3600 })
    }
}
