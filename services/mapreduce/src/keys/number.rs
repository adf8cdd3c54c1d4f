//! The sort key of a field under `-n`.

use super::sortable::invert;

/// A decimal number of any length at the front of a field. A field without one counts as zero.
pub(super) struct Number<'a> {
    pub is_negative: bool,
    /// Without leading zeroes.
    whole: &'a [u8],
    /// Without trailing zeroes.
    fraction: &'a [u8],
    /// Hadoop tells equal whole numbers apart by one byte: the one after the digits, or the field's
    /// first if none follows. So words sort by their first letter, and `01` comes before `1`.
    tiebreak: u8,
}

impl<'a> Number<'a> {
    /// `first_byte` is where the field starts in its key, which is a separator if it is empty.
    pub fn read(field: &'a [u8], first_byte: u8) -> Self {
        let unsigned = field.strip_prefix(b"-");
        let (digits, rest) = split_digits(unsigned.unwrap_or(field));
        let whole = &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..];
        let decimals = rest.strip_prefix(b".").map(|decimals| split_digits(decimals).0);
        let mut fraction = decimals.unwrap_or_default();
        while let [front @ .., b'0'] = fraction {
            fraction = front;
        }
        let is_zero = whole.is_empty() && fraction.is_empty();
        let is_negative = unsigned.is_some() && !is_zero;

        // With a decimal point, or as minus zero, a number equals its plainest spelling.
        let plainest_start = if is_negative { b'-' } else { *whole.first().unwrap_or(&b'0') };
        let tiebreak = if decimals.is_some() || (unsigned.is_some() && is_zero) {
            plainest_start
        } else {
            *rest.first().unwrap_or(&first_byte)
        };
        Self { is_negative, whole, fraction, tiebreak }
    }

    /// Appends bytes that order the numbers of one sign, and of which none is a prefix of another.
    pub fn write(&self, sort_key: &mut Vec<u8>) {
        let start = sort_key.len();
        match u8::try_from(self.whole.len()) {
            Ok(count) if count < u8::MAX => sort_key.push(count),
            _ => {
                sort_key.push(u8::MAX);
                sort_key.extend((self.whole.len() as u64).to_be_bytes());
            }
        }
        sort_key.extend_from_slice(self.whole);
        sort_key.extend_from_slice(self.fraction);
        // Java's bytes are signed.
        sort_key.extend([0, self.tiebreak ^ 0x80]);
        if self.is_negative {
            invert(&mut sort_key[start..]);
        }
    }
}

fn split_digits(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(bytes.iter().take_while(|byte| byte.is_ascii_digit()).count())
}
