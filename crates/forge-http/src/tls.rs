//! Trusting what `gitlab.ca_file` holds: authorities, and a server's own certificate.
//!
//! `openssl req -x509` marks a certificate as an authority, and by default has the host only as its common name. Git
//! accepts that of a server, and the web's rules do not.

use std::{path::Path, sync::Arc};

use pinard_forge::{Error, ErrorKind, Result};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::{CryptoProvider, aws_lc_rs, verify_tls13_signature_with_raw_key},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use rustls_platform_verifier::Verifier;

use crate::certificate::Certificate;

/// The system's authorities, and those of the file.
pub(crate) fn trusting(section: &str, file: &Path) -> Result<ClientConfig> {
    let listed = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<std::result::Result<Vec<_>, _>>);
    let listed = listed.ok().filter(|listed| !listed.is_empty()).ok_or_else(|| {
        Error::new(
            ErrorKind::Setup,
            format!("{section}.ca_file: {} holds no certificate; it must be a PEM file", file.display()),
        )
    })?;
    let failed =
        |error| Error::new(ErrorKind::Setup, format!("{section}.ca_file: {} cannot be used: {error}", file.display()));
    let provider = Arc::new(aws_lc_rs::default_provider());
    let usual = Verifier::new_with_extra_roots(listed.clone(), provider.clone()).map_err(failed)?;
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
    let verifier = Arc::new(ListedOrIssued { listed, usual, provider });
    let mut config =
        builder.map_err(failed)?.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}

#[derive(Debug)]
struct ListedOrIssued {
    listed: Vec<CertificateDer<'static>>,
    usual: Verifier,
    provider: Arc<CryptoProvider>,
}

type Checked<T> = std::result::Result<T, rustls::Error>;

fn parse(der: &CertificateDer) -> Checked<Certificate> {
    Certificate::read(der).map_err(|_| CertificateError::BadEncoding.into())
}

/// A certificate that is itself listed needs no issuer, but has to be in date and for this host.
fn check_listed(der: &CertificateDer, host: &ServerName, now: UnixTime) -> Checked<()> {
    let (Certificate { valid, common_name, has_alternative_names, .. }, now) = (parse(der)?, now.as_secs());
    if now < valid.start().as_secs() {
        Err(CertificateError::NotValidYet.into())
    } else if now > valid.end().as_secs() {
        Err(CertificateError::Expired.into())
    } else if has_alternative_names {
        verify_server_name(&ParsedCertificate::try_from(der)?, host)
    } else if common_name.is_some_and(|name| covers(&name, host)) {
        Ok(())
    } else {
        Err(CertificateError::NotValidForName.into())
    }
}

fn covers(name: &str, host: &ServerName) -> bool {
    match (name.strip_prefix("*."), host) {
        (Some(domain), ServerName::DnsName(host)) => {
            domain.contains('.') && host.as_ref().split_once('.').is_some_and(|(_, it)| it.eq_ignore_ascii_case(domain))
        }
        _ => name.eq_ignore_ascii_case(&host.to_str()),
    }
}

impl ServerCertVerifier for ListedOrIssued {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Checked<ServerCertVerified> {
        if self.listed.contains(certificate) {
            return check_listed(certificate, host, now).map(|()| ServerCertVerified::assertion());
        }
        self.usual.verify_server_cert(certificate, intermediates, host, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    /// For a listed certificate by the key alone, since LibreSSL makes certificates of version 1, which the usual check cannot read.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        if !self.listed.contains(certificate) {
            return self.usual.verify_tls13_signature(message, certificate, signature);
        }
        let key = parse(certificate)?.key.into();
        verify_tls13_signature_with_raw_key(message, &key, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stands_for_one_label_of_a_name() {
        let covers = |name, host| covers(name, &ServerName::try_from(host).unwrap());
        assert!(covers("GitLab.example.com", "gitlab.example.com") && covers("*.example.com", "gitlab.example.com"));
        for (name, host) in [("*.example.com", "a.b.example.com"), ("*.com", "example.com"), ("*.0.0.1", "127.0.0.1")] {
            assert!(!covers(name, host), "{name} {host}");
        }
    }
}
