//! NI's scales, which turn a channel's stored values into its units.

use std::collections::HashMap;

use super::metadata::Value;
use super::segments::RAW;
use crate::io::Fallible;

/// The most scales in one channel's chain, which also ends a cycle.
const MAX_SCALES: usize = 32;

/// A function of a channel's signals.
pub(super) enum Scale {
    /// The signal with this number, as it is stored.
    Stored(u32),
    /// With the constant first.
    Polynomial(Box<Scale>, Vec<f64>),
    /// Straight lines between pairs of input and output, in the order of the inputs.
    Table(Box<Scale>, Vec<(f64, f64)>),
    /// The second, plus the first times a sign.
    Sum(Box<[Scale; 2]>, f64),
}

struct Properties<'a> {
    all: &'a HashMap<String, Value>,
    scales_left: usize,
}

impl Scale {
    /// The scale that an object's properties give, if they have one that is still to be applied.
    pub(super) fn of(all: &HashMap<String, Value>) -> Fallible<Option<Self>> {
        if all.get("NI_Scaling_Status") == Some(&Value::Text("scaled".to_owned())) {
            return Ok(None);
        }
        let numbered = |name: &String| {
            name.strip_prefix("NI_Scale[")?.strip_suffix("]_Scale_Type")?.parse().ok()
        };
        let last = match all.get("NI_Number_Of_Scales") {
            Some(&Value::Number(count)) => (count as u32).checked_sub(1),
            _ => all.keys().filter_map(numbered).max(),
        };
        last.map(|last| Properties { all, scales_left: MAX_SCALES }.scale(last)).transpose()
    }

    pub(super) fn apply(&self, stored: &impl Fn(u32) -> Fallible<Vec<f64>>) -> Fallible<Vec<f64>> {
        let mut values = match self {
            Self::Stored(id) => return stored(*id),
            Self::Polynomial(input, _) | Self::Table(input, _) => input.apply(stored)?,
            Self::Sum(inputs, _) => inputs[1].apply(stored)?,
        };
        match self {
            Self::Stored(_) => {}
            Self::Polynomial(_, coefficients) => {
                let (&highest, lower) = coefficients.split_last().unwrap_or((&0.0, &[]));
                let inputs = std::mem::take(&mut values);
                values.resize(inputs.len(), highest);
                for coefficient in lower.iter().rev() {
                    values
                        .iter_mut()
                        .zip(&inputs)
                        .for_each(|(sum, input)| *sum = *sum * input + coefficient);
                }
            }
            Self::Table(_, pairs) => values.iter_mut().for_each(|value| {
                let after =
                    pairs.partition_point(|pair| pair.0 <= *value).clamp(1, pairs.len() - 1);
                let (low, high) = (pairs[after - 1], pairs[after]);
                *value = low.1
                    + (high.1 - low.1) * ((*value - low.0) / (high.0 - low.0)).clamp(0.0, 1.0);
            }),
            Self::Sum(inputs, sign) => values
                .iter_mut()
                .zip(inputs[0].apply(stored)?)
                .for_each(|(value, other)| *value += sign * other),
        }
        Ok(values)
    }
}

impl Properties<'_> {
    fn number(&self, name: &str) -> Fallible<f64> {
        match self.all.get(name) {
            Some(&Value::Number(number)) => Ok(number),
            _ => Err(format!("its scale lacks the property {name}").into()),
        }
    }

    fn numbers(&self, name: &str) -> Fallible<Vec<f64>> {
        let item = |place: usize| self.number(&format!("{name}[{place}]"));
        match self.number(&format!("{name}_Size")) {
            Ok(size) => (0..size as usize).map(item).collect(),
            Err(_) => Ok((0..).map_while(|place| item(place).ok()).collect()),
        }
    }

    fn input(&mut self, prefix: &str) -> Fallible<Scale> {
        // The largest number, or -1 as a signed one, stands for the raw values.
        let source =
            self.number(&format!("{prefix}_Input_Source")).ok().filter(|&source| source >= 0.0);
        self.scale(source.map_or(RAW, |source| source as u32))
    }

    fn scale(&mut self, id: u32) -> Fallible<Scale> {
        self.scales_left =
            self.scales_left.checked_sub(1).ok_or("its scales refer to each other")?;
        let Some(Value::Text(kind)) = self.all.get(&format!("NI_Scale[{id}]_Scale_Type")) else {
            return Ok(Scale::Stored(id));
        };
        let prefix = format!("NI_Scale[{id}]_{kind}");
        let named = |suffix: &str| format!("{prefix}_{suffix}");
        Ok(match kind.as_str() {
            "Linear" => {
                let coefficients =
                    vec![self.number(&named("Y_Intercept"))?, self.number(&named("Slope"))?];
                Scale::Polynomial(self.input(&prefix)?.into(), coefficients)
            }
            "Polynomial" => match self.numbers(&named("Coefficients"))? {
                none if none.is_empty() => {
                    return Err("its polynomial scale has no coefficients".into());
                }
                coefficients => Scale::Polynomial(self.input(&prefix)?.into(), coefficients),
            },
            "Table" => {
                let (from, to) = (
                    self.numbers(&named("Pre_Scaled_Values"))?,
                    self.numbers(&named("Scaled_Values"))?,
                );
                if from.len() != to.len() || from.len() < 2 {
                    return Err("its scale's table is incomplete".into());
                }
                let mut pairs = Vec::from_iter(from.into_iter().zip(to));
                pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
                Scale::Table(self.input(&prefix)?.into(), pairs)
            }
            "Add" | "Subtract" => {
                let inputs =
                    [self.input(&named("Left_Operand"))?, self.input(&named("Right_Operand"))?];
                Scale::Sum(inputs.into(), if kind == "Add" { 1.0 } else { -1.0 })
            }
            "AdvancedAPI" => self.input(&prefix)?,
            _ => {
                return Err(format!("it has a {kind} scale, which is not applied; export it scaled, or pick other channels with `columns`").into());
            }
        })
    }
}
