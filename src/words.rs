//! Values that users give as words, in options, settings and files alike.

/// Defines an enum with a word for each variant. It parses in any letter case, and an unknown word
/// gets an error that lists the known ones.
macro_rules! words {
    (
        $(#[$meta:meta])* pub enum $name:ident: $what:literal {
            $($(#[$own:meta])* $variant:ident = $word:literal $(| $alias:literal)*,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
        pub enum $name {
            $($(#[$own])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// Every value.
            pub const ALL: [Self; [$($word),+].len()] = [$(Self::$variant),+];

            /// The word that options, files and tables use.
            pub fn name(self) -> &'static str {
                [$($word),+][self as usize]
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                match text.trim().to_lowercase().as_str() {
                    $($word $(| $alias)* => Ok(Self::$variant),)+
                    _ => Err($crate::error::invalid!(
                        "unknown {} {text:?}; use {}", $what, [$($word),+].join(", ")
                    )),
                }
            }
        }

        $crate::words::parsed!($name);
    };
}

/// Lets serde read types from the text, or the bare number, that their `FromStr` takes.
macro_rules! parsed {
    ($($name:ty),+) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                let value = serde_json::Value::deserialize(from)?;
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    )+};
}

/// Gives settings the defaults that their arguments declare, so that each is written once.
macro_rules! defaults {
    ($($name:ty),+) => {$(
        impl Default for $name {
            fn default() -> Self {
                let command = <Self as clap::Args>::augment_args(clap::Command::new("defaults"));
                clap::FromArgMatches::from_arg_matches(&command.get_matches_from([""]))
                    .expect("every setting has a default")
            }
        }
    )+};
}

pub(crate) use {defaults, parsed, words};
