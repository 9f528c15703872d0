//! [`Certificates`]: a new authority, and what it signs for a fake and its clients.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fmt, io};

use graviola::hashing::Sha256;
use graviola::signing::ecdsa::{P256, SigningKey};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyIdMethod, KeyUsagePurpose, PublicKeyData, SignatureAlgorithm,
};

const DAY: Duration = Duration::from_secs(86_400);

/// Room for the DER form of a P-256 key or signature.
const DER_BYTES: usize = 256;

/// An uncompressed P-256 point, which ends the DER form of a public key.
const POINT_BYTES: usize = 65;

/// What a client needs to reach a fake over TLS, from [`FakeRedis::certificates`].
///
/// Each fake makes its own authority. That signs the fake's certificate, which is for `localhost`
/// and the loopback addresses, and one for clients. They are valid for a year of real time.
///
/// # Examples
///
/// ```
/// let fake = keyloft::FakeRedis::builder().tls().start();
/// assert!(fake.certificates().ca_pem.starts_with("-----BEGIN CERTIFICATE-----"));
/// ```
///
/// [`FakeRedis::certificates`]: crate::FakeRedis::certificates
#[derive(Clone)]
#[non_exhaustive]
pub struct Certificates {
    /// The authority's certificate, for a client to trust.
    pub ca_pem: String,
    /// The same, as DER.
    pub ca_der: Vec<u8>,
    /// A certificate for a client to present.
    pub client_certificate_pem: String,
    /// Its private key, as PKCS #8.
    pub client_key_pem: String,
    pub(super) server_certificate_pem: String,
    pub(super) server_key_pem: String,
}

impl Certificates {
    pub(super) fn generate(ip: IpAddr) -> io::Result<Self> {
        let key = Key::generate()?;
        let mut params = key.params("keyloft test authority", Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let ca_der = params.self_signed(&key).map_err(io::Error::other)?.der().to_vec();
        let authority = Issuer::new(params, key);

        let issue = |name: &str, hosts, purpose| {
            let key = Key::generate()?;
            let mut params = key.params(name, hosts)?;
            params.extended_key_usages = vec![purpose];
            params.use_authority_key_identifier_extension = true;
            let certificate = params.signed_by(&key, &authority).map_err(io::Error::other)?;
            io::Result::Ok((to_pem("CERTIFICATE", certificate.der()), key.to_pem()?))
        };
        let ips = [ip, Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        let hosts = ips.iter().map(IpAddr::to_string).chain(["localhost".into()]).collect();
        let (server_certificate_pem, server_key_pem) =
            issue("localhost", hosts, ExtendedKeyUsagePurpose::ServerAuth)?;
        let (client_certificate_pem, client_key_pem) =
            issue("keyloft test client", Vec::new(), ExtendedKeyUsagePurpose::ClientAuth)?;
        Ok(Self {
            ca_pem: to_pem("CERTIFICATE", &ca_der),
            ca_der,
            client_certificate_pem,
            client_key_pem,
            server_certificate_pem,
            server_key_pem,
        })
    }
}

impl fmt::Debug for Certificates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificates").field("ca_pem", &self.ca_pem).finish_non_exhaustive()
    }
}

fn to_pem(label: &str, der: &[u8]) -> String {
    pem::encode(&pem::Pem::new(label, der))
}

/// A key of Graviola's, for rcgen to sign with.
struct Key {
    private: SigningKey<P256>,
    public: Vec<u8>,
}

impl Key {
    fn generate() -> io::Result<Self> {
        let (private, mut der) =
            (SigningKey::generate().map_err(io::Error::other)?, [0; DER_BYTES]);
        let der = private.to_spki_der(&mut der).map_err(io::Error::other)?;
        Ok(Self { public: der[der.len() - POINT_BYTES..].to_vec(), private })
    }

    fn to_pem(&self) -> io::Result<String> {
        let mut der = [0; DER_BYTES];
        Ok(to_pem("PRIVATE KEY", self.private.to_pkcs8_der(&mut der).map_err(io::Error::other)?))
    }

    /// What all of our certificates say. The public key is random, and so serves as an id.
    fn params(&self, name: &str, hosts: Vec<String>) -> io::Result<CertificateParams> {
        let now = rcgen::date_time_ymd(1970, 1, 1)
            + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut params = CertificateParams::new(hosts).map_err(io::Error::other)?;
        params.distinguished_name.push(DnType::CommonName, name);
        (params.not_before, params.not_after) = (now - DAY, now + 365 * DAY);
        params.serial_number = Some(self.public[..16].to_vec().into());
        params.key_identifier_method = KeyIdMethod::PreSpecified(self.public[..20].to_vec());
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.is_ca = IsCa::ExplicitNoCa;
        Ok(params)
    }
}

impl PublicKeyData for Key {
    fn der_bytes(&self) -> &[u8] {
        &self.public
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &rcgen::PKCS_ECDSA_P256_SHA256
    }
}

impl rcgen::SigningKey for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        let mut der = [0; DER_BYTES];
        let signature = self.private.sign_asn1::<Sha256>(&[message], &mut der);
        signature.map(<[u8]>::to_vec).or(Err(rcgen::Error::RemoteKeyError))
    }
}
