//! The few fields of an X.509 certificate that rustls reads and does not give out.

use std::{ops::RangeInclusive, time::Duration};

use der::{
    Decode, Encode, ErrorKind, Reader, Result, SliceReader, Tag, Tagged,
    asn1::{AnyRef, GeneralizedTime, UtcTime},
};

/// Object identifiers, as they are encoded: 2.5.4.3 and 2.5.29.17.
const COMMON_NAME: &[u8] = &[0x55, 4, 3];
const ALTERNATIVE_NAMES: &[u8] = &[0x55, 29, 17];

pub(crate) struct Certificate {
    /// Since 1970.
    pub valid: RangeInclusive<Duration>,
    pub common_name: Option<String>,
    pub has_alternative_names: bool,
    /// Its `SubjectPublicKeyInfo`.
    pub key: Vec<u8>,
}

impl Certificate {
    /// See RFC 5280, section 4.1.
    pub fn read(der: &[u8]) -> Result<Self> {
        let [signed, _, _] = parts(AnyRef::from_der(der)?)?[..] else { return Err(ErrorKind::Failed.into()) };
        let fields = parts(signed)?;
        // Version 1 leaves its version out.
        let has_version = fields.first().is_some_and(|it| it.tag().is_context_specific());
        let [_serial, _algorithm, _issuer, validity, subject, key, ref more @ ..] = fields[usize::from(has_version)..]
        else {
            return Err(ErrorKind::Failed.into());
        };
        let [from, until] = parts(validity)?[..] else { return Err(ErrorKind::Failed.into()) };
        let extensions = more.last().filter(|it| it.tag().is_constructed());
        Ok(Self {
            valid: time(from)?..=time(until)?,
            common_name: entry(subject, COMMON_NAME)?.and_then(|it| String::from_utf8(it.value().to_vec()).ok()),
            has_alternative_names: extensions.map_or(Ok(None), |it| entry(*it, ALTERNATIVE_NAMES))?.is_some(),
            key: key.to_der()?,
        })
    }
}

fn parts(whole: AnyRef<'_>) -> Result<Vec<AnyRef<'_>>> {
    let mut reader = SliceReader::new(whole.value())?;
    std::iter::from_fn(|| (!reader.is_finished()).then(|| reader.decode())).collect()
}

/// The value of the last entry with that identifier, in a list of lists of entries.
fn entry<'a>(lists: AnyRef<'a>, identifier: &[u8]) -> Result<Option<AnyRef<'a>>> {
    let mut found = None;
    for list in parts(lists)? {
        for entry in parts(list)? {
            match parts(entry)?[..] {
                [name, .., value] if name.value() == identifier => found = Some(value),
                _ => {}
            }
        }
    }
    Ok(found)
}

fn time(field: AnyRef) -> Result<Duration> {
    match field.tag() {
        Tag::UtcTime => Ok(field.decode_as::<UtcTime>()?.to_unix_duration()),
        _ => Ok(field.decode_as::<GeneralizedTime>()?.to_unix_duration()),
    }
}
