//! `Debug` for the messages that hold a secret, which leaves it out.

use std::fmt::{Debug, Formatter, Result};

use crate::proto::{DataEncryptionKeyProto, TokenProto};

impl Debug for TokenProto {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        formatter.debug_struct("TokenProto").field("kind", &self.kind).finish_non_exhaustive()
    }
}

impl Debug for DataEncryptionKeyProto {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        let mut fields = formatter.debug_struct("DataEncryptionKeyProto");
        fields.field("key_id", &self.key_id).finish_non_exhaustive()
    }
}
