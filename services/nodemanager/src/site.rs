//! The configuration folder of containers: the NodeManager's settings, less all that leads to its keys.

use std::path::{Path, PathBuf};
use std::{fs, io};

use howdah_config::{ClientSecurity, Configuration, keys};
use howdah_security::{Keys, write_private};
use howdah_yarn_client::java;
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use sha1::{Digest, Sha1};

/// Java's MapReduce names the first of these on its command lines. Other programs look for the second.
const LOG4J_FILES: [(&str, &str); 2] = [
    ("container-log4j.properties", include_str!("container-log4j.properties")),
    (java::LOG4J_FILE, java::LOG_TO_STDERR),
];
const TRUSTSTORE: &str = "truststore.jks";
/// The store holds only public certificates, but the format demands a password.
const TRUSTSTORE_PASSWORD: &str = "changeit";
/// Final, since a Java job's own settings include Hadoop's default of plain text.
const JAVA_SHUFFLE_OVER_TLS: &str = "  <property><name>mapreduce.shuffle.ssl.enabled</name><value>true</value><final>true</final></property>
  <property><name>hadoop.ssl.client.conf</name><value>howdah-ssl-client.xml</value><final>true</final></property>
  <property><name>hadoop.ssl.hostname.verifier</name><value>ALLOW_ALL</value><final>true</final></property>
</configuration>";

pub struct Site {
    conf: Configuration,
    encrypts: bool,
    /// The authorities in the key folder, which are rotated while the NodeManager runs.
    trust_file: Option<PathBuf>,
    written_trust: Mutex<Option<String>>,
}

impl Site {
    pub fn new(daemon: &Configuration) -> howdah_config::Result<Self> {
        let mut conf = daemon.clone();
        let is_private = |key: &&str| {
            [keys::KEYS_DIR, keys::DEFAULT_TOKEN_FILE].contains(key)
                || [".keytab", "password", ".secret"].iter().any(|end| key.ends_with(end))
        };
        daemon.iter().map(|(key, _)| key).filter(is_private).for_each(|key| conf.unset(key));
        Ok(Self {
            conf,
            encrypts: ClientSecurity::from_conf(daemon)?.encryption,
            trust_file: daemon
                .trimmed(keys::KEYS_DIR)
                .map(|keys| Path::new(&keys).join(Keys::TRUST)),
            written_trust: Mutex::default(),
        })
    }

    pub fn conf(&self) -> &Configuration {
        &self.conf
    }

    pub fn is_outdated(&self) -> bool {
        self.trust().is_some_and(|trust| self.written_trust.lock().as_ref() != Some(&trust))
    }

    /// Each file is replaced at once, since containers may be reading it.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let (mut conf, trust) = (self.conf.clone(), self.trust());
        if let Some(trust) = &trust {
            conf.set(keys::CERTIFICATE_AUTHORITY, trust);
        }
        let write = |name, contents: &[u8]| write_private(&folder.join(name), contents);
        if let Some(trust) = trust.as_ref().filter(|_| self.encrypts) {
            write(TRUSTSTORE, &truststore(trust)?)?;
            let ssl = Configuration::from_iter([
                ("ssl.client.truststore.location", &*folder.join(TRUSTSTORE).to_string_lossy()),
                ("ssl.client.truststore.password", TRUSTSTORE_PASSWORD),
            ]);
            write("howdah-ssl-client.xml", ssl.to_xml().as_bytes())?;
        }
        for (name, mut xml) in conf.to_site_files() {
            // Hadoop's check of host names knows no IP addresses. The store admits only this cluster's
            // daemons, and the reply's signature proves that the one reached has the job's key.
            if self.encrypts && name == "mapred-site.xml" {
                xml = xml.replace("</configuration>", JAVA_SHUFFLE_OVER_TLS);
            }
            write(name, xml.as_bytes())?;
        }
        LOG4J_FILES.iter().try_for_each(|(name, text)| write(name, text.as_bytes()))?;
        *self.written_trust.lock() = trust;
        Ok(())
    }

    fn trust(&self) -> Option<String> {
        fs::read_to_string(self.trust_file.as_ref()?).ok()
    }
}

/// The certificates in `pem` in Java's JKS format, which is all that Hadoop reads by default.
fn truststore(pem: &str) -> io::Result<Vec<u8>> {
    const MAGIC_AND_VERSION: [u8; 8] = [0xFE, 0xED, 0xFE, 0xED, 0, 0, 0, 2];
    const TRUSTED_CERTIFICATE: u32 = 2;
    const SALT: &str = "Mighty Aphrodite";
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();

    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    let certificates = certificates.map_err(io::Error::other)?;
    let mut store = Vec::from(MAGIC_AND_VERSION);
    store.extend((certificates.len() as u32).to_be_bytes());
    for (number, certificate) in certificates.iter().enumerate() {
        let created_ms = 0_u64;
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(text(&format!("authority-{number}")));
        store.extend(created_ms.to_be_bytes());
        store.extend(text("X.509"));
        store.extend((certificate.len() as u32).to_be_bytes());
        store.extend(certificate.iter());
    }
    let password: Vec<_> = TRUSTSTORE_PASSWORD.encode_utf16().flat_map(u16::to_be_bytes).collect();
    store.extend(
        Sha1::new().chain_update(password).chain_update(SALT).chain_update(&store).finalize(),
    );
    Ok(store)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn containers_learn_of_a_new_authority_and_of_no_key() {
        let (keys_dir, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let daemon = Configuration::from_iter([
            (keys::KEYS_DIR, keys_dir.path().to_str().unwrap()),
            (keys::DEFAULT_TOKEN_FILE, "/token"),
            ("howdah.security.kerberos.keytab", "/keytab"),
            (keys::CERTIFICATE_AUTHORITY, "old"),
        ]);
        let site = Site::new(&daemon).unwrap();
        site.write(folder.path()).unwrap();
        fs::write(keys_dir.path().join(Keys::TRUST), "new").unwrap();
        assert!(site.is_outdated());
        site.write(folder.path()).unwrap();
        assert!(!site.is_outdated());
        let written = Configuration::from_dir(folder.path()).unwrap();
        assert_eq!(written.iter().collect::<Vec<_>>(), [(keys::CERTIFICATE_AUTHORITY, "new")]);
    }
}
