//! Declares an enum whose variants users name, with an error that lists the valid names, and the schema of a type.

macro_rules! named {
    ($(#[$meta:meta])* $type:ident as $noun:literal { $($(#[$note:meta])* $variant:ident = $name:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(try_from = "String", into = "&str")]
        pub enum $type { $($(#[$note])* $variant),+ }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
            pub const NAMES: &[&str] = &[$($name),+];

            pub fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }

        crate::shaped!($type, {"type": "string", "enum": Self::NAMES});

        impl From<$type> for &'static str {
            fn from(value: $type) -> Self {
                value.name()
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str(self.name())
            }
        }

        impl TryFrom<String> for $type {
            type Error = anyhow::Error;

            fn try_from(name: String) -> anyhow::Result<Self> {
                let known = Self::ALL.iter().copied().find(|known| known.name() == name);
                known.ok_or_else(|| anyhow::anyhow!("unknown {} `{name}`; use one of {}", $noun, Self::NAMES.join(", ")))
            }
        }
    };
}

/// Gives the JSON Schema of a type that reads or writes itself by hand.
macro_rules! shaped {
    ($type:ty, $schema:tt) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

pub(crate) use {named, shaped};
