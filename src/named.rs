//! Declares an enum whose variants users name, with an error that lists the valid names.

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

pub(crate) use named;
