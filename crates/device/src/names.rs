/// Gives an enum the names by which the command line and Python know its variants: `ALL`, `name`, `Display`, `FromStr`,
/// and serde's two traits.
#[doc(hidden)]
#[macro_export]
macro_rules! named_variants {
    ($type:ident, $setting:literal: $($variant:ident $name:literal),+ $(,)?) => {
        impl $type {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name that the command line and `parse` take.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(name: &str) -> $crate::Result<Self> {
                Self::ALL.iter().copied().find(|variant| variant.name() == name).ok_or_else(|| {
                    let names = [$($name),+].join("', '");
                    $crate::Error::Invalid(format!("{} must be one of '{names}', but is '{name}'", $setting))
                })
            }
        }

        radonite_geometry::serde_as_text!($type);
    };
}
