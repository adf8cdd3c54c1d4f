//! The few pieces of Hadoop's `Writable` encoding that tokens are made of.

use bytes::Bytes;

pub fn write_field(field: impl AsRef<[u8]>, output: &mut Vec<u8>) {
    let field = field.as_ref();
    howdah_vlong::write(field.len() as i64, output);
    output.extend(field);
}

/// What is left of the input. Each method gives `None` if that is malformed or ends early.
pub struct Reader<'a>(pub &'a [u8]);

impl Reader<'_> {
    pub fn number<T: TryFrom<i64>>(&mut self) -> Option<T> {
        howdah_vlong::read(&mut self.0).ok()?.try_into().ok()
    }

    pub fn bytes(&mut self) -> Option<Bytes> {
        let length = self.number::<usize>()?;
        self.0.split_off(..length).map(Bytes::copy_from_slice)
    }

    pub fn text(&mut self) -> Option<String> {
        String::from_utf8(self.bytes()?.into()).ok()
    }
}
