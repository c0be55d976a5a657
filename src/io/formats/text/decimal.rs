//! Reading a number of few digits without a branch for each. It is most of the time that a log takes.
//!
//! Clinger (1990), PLDI: a whole number below 2⁵³, times or over an exact power of ten, is rounded rightly.

const EXACT: usize = 22;
const POWERS: [f64; EXACT + 1] = {
    let (mut powers, mut index) = ([1.0; EXACT + 1], 1);
    while index <= EXACT {
        powers[index] = 10.0 * powers[index - 1];
        index += 1;
    }
    powers
};
const WHOLE_POWERS: [u64; 9] =
    [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// The number at the start of a text, its length, and whether it has a point.
#[inline(always)]
pub(super) fn leading(text: &[u8]) -> Option<(f64, usize, bool)> {
    text.first_chunk().and_then(short).or_else(|| general(text))
}

#[inline(never)]
fn general(text: &[u8]) -> Option<(f64, usize, bool)> {
    let (value, length) = fast_float2::parse_partial(text).ok()?;
    Some((value, length, text[..length].contains(&b'.')))
}

/// The value and the count of up to eight digits.
#[inline(always)]
fn digits(text: &[u8; 48], at: usize) -> (u64, usize) {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let word =
        text[at % 32..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes)) ^ (0x30 * EACH);
    let count = ((word.wrapping_add(0x76 * EACH) | word) & (0x80 * EACH)).trailing_zeros() / 8;
    let word = word.unbounded_shl(64 - 8 * count);
    let pairs = (word.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(1 + (10_000 << 32)) >> 32, count as usize)
}

#[inline(always)]
fn short(text: &[u8; 48]) -> Option<(f64, usize, bool)> {
    // One test for both, since a branch on which it is could not be predicted.
    let is_sign = |byte: u8| usize::from(byte.wrapping_sub(b'+') & !2 == 0);
    let start = is_sign(text[0]);
    // Most numbers have one digit before the point, and knowing that spares a wait.
    let (mut whole, count) = match [text[start], text[start + 1]] {
        [digit @ b'0'..=b'9', b'.'] => (u64::from(digit - b'0'), 1),
        _ => digits(text, start),
    };
    if count == 0 || count == 8 {
        return None;
    }
    let (mut at, mut exponent) = (start + count, 0);
    let has_point = text[at] == b'.';
    if has_point {
        let (first, places) = digits(text, at + 1);
        (whole, at, exponent) =
            (whole * WHOLE_POWERS[places] + first, at + 1 + places, -(places as isize));
        if places == 8 {
            let (second, places) = digits(text, at);
            if count + places > 7 {
                return None;
            }
            (whole, at, exponent) =
                (whole * WHOLE_POWERS[places] + second, at + places, exponent - places as isize);
        }
    }
    if text[at % 32] | 0x20 == b'e' {
        let [sign, tens @ b'0'..=b'9', units @ b'0'..=b'9', next] =
            *text[at % 32 + 1..].first_chunk()?
        else {
            return None;
        };
        if is_sign(sign) == 0 || next.is_ascii_digit() {
            return None;
        }
        // A comma lies between the two signs.
        exponent += (isize::from(b',') - isize::from(sign))
            * isize::from(10 * (tens - b'0') + units - b'0');
        at += 4;
    }
    let value = whole as i64 as f64 * POWERS.get(exponent.max(0) as usize)?
        / POWERS.get((-exponent).max(0) as usize)?;
    Some((f64::from_bits(value.to_bits() | u64::from(text[0] == b'-') << 63), at, has_point))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn it_gives_the_librarys_bits(number in "[-+]?[0-9]{0,9}(\\.[0-9]{0,18})?([eE][-+]?[0-2]?[0-9]{0,2})?[,. xµ\n]") {
            let text = number + &",0".repeat(24);
            let bits = |read: Option<(f64, usize, bool)>| read.map(|(value, length, point)| (value.to_bits(), length, point));
            prop_assert_eq!(bits(leading(text.as_bytes())), bits(general(text.as_bytes())));
        }
    }
}
