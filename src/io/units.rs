//! The units that instruments write, short or spelt out.

/// What a unit measures. Only units of one dimension convert.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dimension {
    Time,
    Rate,
    Voltage,
    Current,
    Pressure,
    /// Above an ambient pressure that the file does not give.
    GaugePressure,
    Temperature,
}

/// A value in this unit is `value · scale + offset` in the SI unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Unit {
    pub dimension: Dimension,
    pub scale: f64,
    pub offset: f64,
}

use Dimension::*;

const PSI: f64 = 6_894.757_293_168;

/// In lower case. Those that take a prefix come first.
const PREFIXED: [(&str, Dimension, f64); 7] = [
    ("s sec secs second seconds sek sekunde sekunden", Time, 1.0),
    ("hz hertz s/s sa/s sps samples/s", Rate, 1.0),
    ("v volt volts", Voltage, 1.0),
    ("a amp amps ampere amperes", Current, 1.0),
    ("pa pascal pascals", Pressure, 1.0),
    ("bar bars bara", Pressure, 1e5),
    ("barg", GaugePressure, 1e5),
];
const PLAIN: [(&str, Dimension, f64, f64); 13] = [
    ("millis", Time, 1e-3, 0.0),
    ("micros", Time, 1e-6, 0.0),
    ("nanos", Time, 1e-9, 0.0),
    ("min mins minute minutes", Time, 60.0, 0.0),
    ("h hr hrs hour hours", Time, 3600.0, 0.0),
    ("day days", Time, 86_400.0, 0.0),
    ("psi psia", Pressure, PSI, 0.0),
    ("psig", GaugePressure, PSI, 0.0),
    ("atm", Pressure, 101_325.0, 0.0),
    ("torr", Pressure, 101_325.0 / 760.0, 0.0),
    ("k kelvin", Temperature, 1.0, 0.0),
    ("°c degc celsius", Temperature, 1.0, 273.15),
    ("°f degf fahrenheit", Temperature, 5.0 / 9.0, 459.67 * 5.0 / 9.0),
];
const PREFIXES: [(&str, f64); 8] = [
    ("p pico", 1e-12),
    ("n nano", 1e-9),
    ("u µ μ mu micro mikro", 1e-6),
    ("m milli", 1e-3),
    ("h hecto", 1e2),
    ("k kilo", 1e3),
    ("mega", 1e6),
    ("g giga", 1e9),
];

/// Whether `word` is among the words of `list`.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

impl Unit {
    /// Reads a unit in any letter case. A time may go on as CF's do: `seconds since 2026-01-01`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let text = without_brackets(text);
        let lower = text.to_lowercase();
        let lower = lower.split(" since ").next()?.trim_start_matches("in ").trim_end_matches('.');
        let word = lower.replace([' ', '-', '_'], "");
        if let Some(&(_, dimension, scale, offset)) =
            PLAIN.iter().find(|unit| is_among(&word, unit.0))
        {
            return Some(Self { dimension, scale, offset });
        }
        word.char_indices().take("micro".len() + 1).find_map(|(at, _)| {
            let (prefix, base) = word.split_at(at);
            let &(_, dimension, scale) = PREFIXED.iter().find(|unit| is_among(base, unit.0))?;
            // In a header of one letter case, MPA is no millipascal, and MS no megasecond.
            let is_mega = (dimension == Rate || base == "pa")
                && !(text.starts_with("mPa") || text.starts_with("mHz"));
            let factor = match prefix {
                "" => 1.0,
                "m" if is_mega => 1e6,
                _ => PREFIXES.iter().find(|known| is_among(prefix, known.0))?.1,
            };
            Some(Self { dimension, scale: scale * factor, offset: 0.0 })
        })
    }

    /// The size in SI units of a unit of this dimension.
    pub(super) fn scale_of(text: &str, dimension: Dimension) -> Option<f64> {
        Self::parse(text).filter(|unit| unit.dimension == dimension).map(|unit| unit.scale)
    }

    /// A value in this unit, in another of the same dimension.
    pub(super) fn convert(self, value: f64, to: Self) -> f64 {
        value * (self.scale / to.scale) + (self.offset - to.offset) / to.scale
    }
}

/// "bar" from "(bar)" or "[ bar ]".
pub(super) fn without_brackets(text: &str) -> &str {
    let text = text.trim();
    text.strip_prefix(['(', '['])
        .and_then(|rest| rest.strip_suffix([')', ']']))
        .unwrap_or(text)
        .trim()
}

/// "P1" and "bar" from "P1 (bar)" or "P1 [bar]".
pub(super) fn split_unit(name: &str) -> (&str, Option<&str>) {
    let name = name.trim();
    let open = [("(", ')'), ("[", ']')].into_iter().find(|pair| name.ends_with(pair.1));
    match open.and_then(|pair| name.rfind(pair.0)) {
        Some(at) => (name[..at].trim_end(), Some(without_brackets(&name[at..]))),
        None => (name, None),
    }
}

/// Whether a cell in a line of units states none.
pub(super) fn is_blank(unit: &str) -> bool {
    without_brackets(unit).chars().all(|c| "-–=".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_read_short_or_spelt_out_in_any_case() {
        for (texts, dimension, scale) in [
            (&["s", "(S)", "Second", "seconds since 2026-01-01 00:00:00"][..], Time, 1.0),
            (&["ms", "[ MS ]", "msec.", "milli-seconds", "in ms"], Time, 1e-3),
            (&["us", "µs", "μs", "ΜS", "Microseconds"], Time, 1e-6),
            (&["MPa", "MPA", "mpa", "megapascal"], Pressure, 1e6),
            (&["mV", "MV", "millivolts"], Voltage, 1e-3),
            (&["MS/s", "MHz", "MSa/s"], Rate, 1e6),
        ] {
            for text in texts {
                assert_eq!(Unit::scale_of(text, dimension), Some(scale), "{text}");
            }
        }
        for text in ["", "m", "\u{fffd}s", "?s", "10 ms", "1e-3 s", "ticks", "m/s"] {
            assert_eq!(Unit::scale_of(text, Time), None, "{text}");
        }
        let [fahrenheit, celsius] = ["degF", "°C"].map(|text| Unit::parse(text).unwrap());
        assert!((fahrenheit.convert(212.0, celsius) - 100.0).abs() < 1e-12);
    }
}
